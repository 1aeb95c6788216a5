// The sheet for the notebook as a whole.
import { $, askFirst } from "./dom.js";
import { exportTable, exportZip } from "./exporting.js";
import * as notebook from "./notebook.js";
import { tell } from "./notices.js";
import { settings } from "./settings.js";
import { counted } from "./words.js";

const photoCount = (plants) => plants.reduce((sum, plant) => sum + plant.entries.length, 0);

async function storageInWords() {
  const safe = await navigator.storage?.persisted?.();
  return safe
    ? "The browser has promised to keep the notebook."
    : "The browser may clear the notebook if the phone runs short of space, so export it each day.";
}

export function showModel() {
  $("#model summary").textContent = `Model ${settings.model}: ${settings.classes.length.toLocaleString("en")} classes`;
  $("#model p").textContent = settings.classes.join(" · ");
  $(".caveat").textContent = settings.caveat;
  document.body.classList.toggle("pools", settings.pools);
}

async function openMenu() {
  const plants = notebook.plants();
  const named = plants.flatMap((plant) => plant.entries.filter((entry) => entry.name ?? plant.name)).length;
  $("#tally").textContent = `${counted(photoCount(plants), "photo")}, ${named} confirmed or named by you.`;
  for (const id of ["#zip", "#csv", "#clear"]) $(id).disabled = !plants.length;
  $("#storage").textContent = await storageInWords();
  $("#menu").showModal();
}

export function offerMenu() {
  const exporting = (write) => async () => {
    $("#menu").close();
    try {
      await write();
    } catch (error) {
      tell("export", `The export failed: ${error.message}`);
    }
  };
  $("#open-menu").onclick = openMenu;
  $("#zip").onclick = exporting(exportZip);
  $("#csv").onclick = exporting(exportTable);
  $("#clear").onclick = () => {
    const plants = notebook.plants();
    const question = `Delete ${counted(photoCount(plants), "photo")}?`;
    $("#menu").close();
    askFirst(question, "Make sure that you have the ZIP first.", "Delete", () => notebook.remove(plants));
  };
}
