// Asking for a name, which completes as it is typed.
import { thumbnail } from "./pictures.js";
import { progress, say } from "./progress.js";
import { counted } from "./words.js";

const MOST_CHOICES = 8;
const dialog = document.querySelector("#naming");
const typed = document.querySelector("#typed");
const list = document.querySelector("#choices");
let likeliest = [];
let choices = [];
let highlighted = -1;
let onChosen;

const wordsOf = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const keyOf = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_]+/g, " ").trim();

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

// Each typed word must begin a word of the name, so `to di` finds Toxicodendron diversilobum.
function complete() {
  const text = typed.value.trim();
  const names = [...new Set([...likeliest, ...Object.keys(progress.classes)])];
  const exact = names.filter((name) => keyOf(name) === keyOf(text));
  const begins = (name) => wordsOf(text).every((part) => wordsOf(name).some((word) => word.startsWith(part)));
  const known = [...new Set([...exact, ...names.filter(begins)])].slice(0, MOST_CHOICES);
  choices = text && !exact.length ? [...known, text] : known;
  list.replaceChildren(
    ...choices.map((name, place) => {
      const textContent = place < known.length ? name : `Add a new species: ${name}`;
      const fields = { id: `choice-${place}`, role: "option", textContent, onclick: () => choose(name) };
      return Object.assign(document.createElement("li"), fields);
    }),
  );
  highlight(text ? 0 : -1);
}

function highlight(place) {
  highlighted = place;
  [...list.children].forEach((item, other) => (item.ariaSelected = String(other === place)));
  typed.setAttribute("aria-activedescendant", place < 0 ? "" : `choice-${place}`);
}

function choose(name) {
  dialog.close();
  onChosen(name);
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
