// The sheet on which a person gives a plant its name, or takes it back.
import { $, button } from "./dom.js";
import * as notebook from "./notebook.js";
import { showPicture } from "./pictures.js";
import { settings } from "./settings.js";
import { search } from "./shared/search.js";
import { photosInWords } from "./words.js";

const MOST_OFFERED = 60;

export function openNaming(plant) {
  const [sheet, field] = [$("#naming"), $("#search")];
  const candidates = plant.answer?.candidates?.map((candidate) => candidate.label) ?? [];
  const givenBefore = notebook.plants().flatMap((other) => other.names);
  const names = [...new Set([...plant.names, ...candidates, ...givenBefore, ...settings.classes])];
  const choose = (name) => () => {
    sheet.close();
    notebook.name(plant, name);
  };

  $("h2", sheet).textContent = `Name ${photosInWords(plant)}`;
  $("img", sheet).replaceWith(new Image());
  showPicture(plant.entries[0], $("img", sheet));
  field.value = "";
  field.oninput = () => {
    const choices = search(field.value, names, MOST_OFFERED);
    $("#names").replaceChildren(...choices.map(({ name, text }) => button(text, choose(name))));
  };
  field.oninput();
  $("#unname").hidden = !plant.names.length;
  $("#unname").onclick = choose(null);
  sheet.showModal();
  $("#names").scrollTop = 0;
}
