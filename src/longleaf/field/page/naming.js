// The sheet on which a person gives a plant its name.
import { $, button } from "./dom.js";
import * as notebook from "./notebook.js";
import { settings } from "./settings.js";

const MOST_OFFERED = 60;

const tidied = (text) => text.normalize("NFC").trim().replace(/\s+/g, " ");
const folded = (text) => tidied(text.replaceAll("_", " ")).toLowerCase();
const searchable = (text) => folded(text).normalize("NFD").replace(/\p{M}/gu, "");

export function openNaming(plant) {
  const [sheet, field] = [$("#naming"), $("#search")];
  const candidates = plant.answer?.candidates?.map((candidate) => candidate.label) ?? [];
  const givenBefore = notebook.plants().flatMap((other) => other.name ?? []);
  const names = [...new Set([...candidates, ...givenBefore, ...settings.classes])];
  const choose = (name) => () => {
    sheet.close();
    notebook.name(plant, name);
  };

  field.value = "";
  field.oninput = () => {
    const typed = tidied(field.value);
    const words = searchable(typed).split(" ");
    const matches = names.filter((name) => words.every((word) => searchable(name).includes(word)));
    const same = matches.filter((name) => folded(name) === folded(typed));
    const offered = [...new Set([...same, ...matches])].slice(0, MOST_OFFERED);
    const choices = offered.map((name) => button(name, choose(name)));
    if (typed && !same.length) choices.push(button(`New species: ${typed}`, choose(typed)));
    $("#names").replaceChildren(...choices);
  };
  field.oninput();
  $("#unname").hidden = !plant.name;
  $("#unname").onclick = choose(null);
  sheet.showModal();
  $("#names").scrollTop = 0;
}
