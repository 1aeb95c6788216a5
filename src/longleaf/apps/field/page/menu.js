// The sheet for the notebook as a whole.
import { askToErase, remove } from "./deleting.js";
import { $, askFirst, button } from "./dom.js";
import { exportTable, exportZip, waitingCount } from "./exporting.js";
import { find } from "./finding.js";
import { KINDS } from "./kinds.js";
import * as notebook from "./notebook.js";
import { tell } from "./notices.js";
import { storageInWords } from "./safety.js";
import { settings } from "./settings.js";
import { counted, photoCount } from "./words.js";

export function showModel() {
  $("#model summary").textContent = `Model ${settings.model}: ${settings.classes.length.toLocaleString("en")} classes`;
  $("#model p").textContent = settings.classes.join(" · ");
  $(".caveat").textContent = settings.caveat;
  $("#open-counts").hidden = !KINDS[settings.kind].verb;
  document.body.classList.toggle("pools", settings.pools);
}

async function exportWith(write, kind) {
  $("#menu").close();
  try {
    await write(kind);
  } catch (error) {
    tell("export", `The export failed: ${error.message}`);
  }
}

const otherKinds = () => Object.keys(KINDS).filter((kind) => kind !== settings.kind && notebook.plantsOf(kind).length);

function exportButton(kind) {
  const photos = counted(photoCount(notebook.plantsOf(kind)), "photo");
  return button(`Export ${photos} from a model of ${KINDS[kind].plural} (ZIP)`, () => exportWith(exportZip, kind));
}

async function openMenu() {
  const plants = notebook.plantsOf(settings.kind);
  const named = plants.flatMap((plant) => plant.entries.filter((entry) => entry.name ?? plant.name)).length;
  $("#tally").textContent = `${counted(photoCount(plants), "photo")}, ${named} confirmed or corrected by you.`;
  if (waitingCount(plants)) $("#tally").append(` ${waitingCount(plants)} still waiting for an answer.`);
  const deleted = notebook.deletedCount();
  $("#deleted").hidden = !deleted;
  $("#deleted p").textContent = `${counted(deleted, "deleted photo")} can be brought back until you export the ZIP.`;
  $("#zip").disabled = $("#csv").disabled = !plants.length;
  $("#other-kinds").replaceChildren(...otherKinds().map(exportButton));
  $("#clear").disabled = !notebook.plants().length;
  $("#storage").textContent = await storageInWords();
  $("#menu").showModal();
}

export function offerMenu() {
  $("#open-menu").onclick = openMenu;
  $("#zip").onclick = () => exportWith(exportZip, settings.kind);
  $("#csv").onclick = () => exportWith(exportTable, settings.kind);
  $("#show-deleted").onclick = () => {
    $("#menu").close();
    find({ state: "Deleted" });
  };
  $("#erase").onclick = () => {
    $("#menu").close();
    askToErase();
  };
  $("#clear").onclick = () => {
    const plants = notebook.plants();
    const question = `Delete ${counted(photoCount(plants), "photo")}?`;
    $("#menu").close();
    const zips = otherKinds().length ? "the ZIP of each kind of model" : "the ZIP";
    const forgets = plants.some((plant) => plant.teaches) ? " The species that you added will be forgotten." : "";
    askFirst(question, `Make sure that you have ${zips} first.${forgets}`, "Delete", () => remove(plants));
  };
}
