// The sheet on which a person gives a plant its label, or takes it back.
import { $, button, fromTemplate } from "./dom.js";
import { KINDS } from "./kinds.js";
import * as notebook from "./notebook.js";
import { tell, withdraw } from "./notices.js";
import { openViewer, showPicture } from "./pictures.js";
import { settings } from "./settings.js";
import { nameKey } from "./shared/search.js";
import { counted, photosInWords } from "./words.js";

const [sheet, field] = [$("#naming"), $("#search")];

function tickBox(text, checked, onchange) {
  const line = fromTemplate("#tick");
  $("span", line).textContent = text;
  Object.assign($("input", line), { checked, onchange: ({ target }) => onchange(target.checked) });
  return line;
}

/** Gives what draws the choices as boxes to tick, which start from the card's label. */
function ticking(plant, met, choose) {
  const { labelOf, namesIn, said } = KINDS[plant.kind];
  const guess = plant.answer?.status === "unknown" ? null : plant.answer?.label;
  const ticked = new Set((plant.names.length ? plant.names : guess ? [guess] : []).flatMap(namesIn));
  const none = tickBox("None of these", false, () => {
    ticked.clear();
    field.oninput();
  });

  function showLabel() {
    const label = labelOf([...ticked], settings.classes);
    $("input", none).checked = !ticked.size;
    Object.assign($("#save"), { textContent: `Save: ${said(label)}`, onclick: choose(label) });
  }

  const tick = (name) => (checked) => {
    ticked[checked ? "add" : "delete"](name);
    if (!field.value) return showLabel();
    met.unshift(name);
    field.value = "";
    field.oninput();
  };

  return (choices) => {
    showLabel();
    const boxes = choices.map(({ name, text }) => tickBox(text, ticked.has(name), tick(name)));
    return field.value ? boxes : [none, ...boxes];
  };
}

/** Confirming spreads a misspelt field name, so it can be mended everywhere at once. */
function offerRenaming({ name, teaches }, label) {
  const hasOldName = (plant) => plant.teaches && nameKey(plant.name) === nameKey(name) && plant.name !== label;
  const others = () => (teaches && label ? notebook.plants().filter(hasOldName) : []);
  const close = () => withdraw("rename");
  if (!others().length) return close();
  const rename = () => Promise.all(others().map((plant) => notebook.name(plant, label))).then(close);
  const question = `Change ${name} to ${label} on ${counted(others().length, "other plant")} too?`;
  tell("rename", question, { "Change them": rename, No: close });
}

export function openNaming(plant) {
  const kind = KINDS[plant.kind];
  const candidates = plant.answer?.candidates?.map((candidate) => candidate.label) ?? [];
  const givenBefore = notebook.plantsOf(plant.kind).flatMap((other) => other.names);
  const met = [...plant.names, ...candidates, ...givenBefore].flatMap(kind.namesIn);
  const choose = (label) => () => {
    sheet.close();
    notebook.name(plant, label).then(() => offerRenaming(plant, label));
  };
  const asButtons = (choices) => choices.map(({ name, text }) => button(text, choose(name)));
  const drawn = kind.labelOf ? ticking(plant, met, choose) : asButtons;

  $("h2", sheet).textContent = `${kind.verb} ${photosInWords(plant)}`;
  $("img", sheet).replaceWith(new Image());
  showPicture(plant.entries[0], $("img", sheet));
  $("img", sheet).onclick = () => openViewer(plant.entries[0]);
  $("#prompt").textContent = kind.prompt(settings.classes);
  field.parentElement.hidden = !$("#prompt").textContent;
  field.value = "";
  field.oninput = () => $("#names").replaceChildren(...drawn(kind.choices(field.value, met, settings.classes)));
  field.oninput();
  $("#save").hidden = !kind.labelOf;
  $("#unname").hidden = !plant.names.length;
  $("#unname").textContent = `Take my ${kind.verb.toLowerCase()} back`;
  $("#unname").onclick = choose(null);
  sheet.showModal();
  $("#names").scrollTop = 0;
}
