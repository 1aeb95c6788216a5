// Asking for a name, which completes as it is typed.
import { thumbnail } from "./pictures.js";
import { progress, say } from "./progress.js";
import { search } from "./shared/search.js";
import { counted } from "./words.js";

const MOST_CHOICES = 8;
const dialog = document.querySelector("#naming");
const typed = document.querySelector("#typed");
const list = document.querySelector("#choices");
let likeliest = [];
let choices = [];
let highlighted = -1;
let onChosen;

/** `chosen` gets the name, and whether the page offered it. */
export function askName(photos, chosen) {
  if (!photos.length) return;
  likeliest = photos[0].likeliest;
  onChosen = chosen;
  say("#asked", `Name ${counted(photos.length, "photo")}`);
  dialog.querySelector(".strip").replaceChildren(...photos.map(({ id }) => thumbnail(id)));
  typed.value = "";
  complete();
  dialog.showModal();
}

function complete() {
  const inUse = likeliest.filter((name) => Object.hasOwn(progress.classes, name));
  choices = search(typed.value, [...new Set([...inUse, ...Object.keys(progress.classes)])], MOST_CHOICES);
  list.replaceChildren(
    ...choices.map((choice, place) => {
      const fields = { id: `choice-${place}`, role: "option", textContent: choice.text, onclick: () => choose(choice) };
      return Object.assign(document.createElement("li"), fields);
    }),
  );
  // Enter takes what is highlighted, and `ash` must not become squash.
  highlight(choices.findIndex((choice) => !choice.loose));
}

function highlight(place) {
  highlighted = place;
  [...list.children].forEach((item, other) => (item.ariaSelected = String(other === place)));
  typed.setAttribute("aria-activedescendant", place < 0 ? "" : `choice-${place}`);
}

function choose({ name, isNew }) {
  dialog.close();
  onChosen(name, !isNew);
}

typed.oninput = complete;
typed.onkeydown = (event) => {
  if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.key === "ArrowDown") highlight((highlighted + 1) % choices.length);
  else if (event.key === "ArrowUp") highlight((highlighted > 0 ? highlighted : choices.length) - 1);
  else if (choices[highlighted]) choose(choices[highlighted]);
};
