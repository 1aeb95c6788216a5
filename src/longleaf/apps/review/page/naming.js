// Asking for a name, which completes as it is typed; or for a grade.
import { grades, isNumber, listsNames, namesOf } from "./labels.js";
import { thumbnail } from "./pictures.js";
import { progress, say } from "./progress.js";
import { settings } from "./server.js";
import { search } from "./shared/search.js";
import { counted } from "./words.js";

const MOST_CHOICES = 200;
const CHOICES_IN_VIEW = 6;
const MOST_PICTURES = 12;
const dialog = document.querySelector("#naming");
const typed = document.querySelector("#typed");
const list = document.querySelector("#choices");
const takesNumbers = grades && !settings.order.length;
let choices = [];
let highlighted = -1;
let choicesFor;
let onChosen;

if (grades) typed.placeholder = takesNumbers ? "Type a number" : "Type a grade";
if (grades && settings.order.every(isNumber)) typed.inputMode = "decimal";

/** `chosen` gets the name, and whether it is one that is in use. */
export function askName(photos, chosen, begun = "") {
  if (!photos.length) return;
  const guesses = photos[0].likeliest ?? namesOf(photos[0].suggested ?? "");
  const likeliest = guesses.filter((name) => Object.hasOwn(progress.classes, name));
  const names = [...new Set([...likeliest, ...Object.keys(progress.classes)])];
  const worded = (choice) => (choice.isNew && listsNames ? { ...choice, text: `New name: ${choice.name}` } : choice);
  choicesFor = grades ? gradeChoices : (text) => search(text, names, Infinity).map(worded);
  open(`${grades ? "A grade" : "A name"} for ${counted(photos.length, "photo")}`, photos, chosen, begun);
}

/** For all the photos of a class. The old name is not among the choices, so its capitals can be corrected too. */
export function askNewName(old, photos, chosen) {
  const others = Object.keys(progress.classes).filter((name) => name !== old);
  const worded = (choice) => ({
    ...choice,
    text: `${choice.isNew ? "Rename to" : "Merge into"} ${choice.name}`,
    loose: choice.loose || ["", old].includes(typed.value), // a stray Enter must not merge
  });
  choicesFor = grades ? gradeChoices : (text) => search(text, others, Infinity).map(worded);
  open(`Rename ${old} in ${counted(photos.length, "photo")}`, photos, chosen, old);
  typed.select();
}

function open(question, photos, chosen, begun) {
  onChosen = chosen;
  say("#asked", question);
  dialog.querySelector(".strip").replaceChildren(...photos.slice(0, MOST_PICTURES).map(({ id }) => thumbnail(id)));
  typed.value = begun;
  dialog.showModal();
  typed.setSelectionRange(begun.length, begun.length);
  complete();
}

function gradeChoices(text) {
  if (takesNumbers) return isNumber(text) ? [{ name: text, text: `Save ${text}`, isNew: true }] : [];
  const onScale = search(text, settings.order, Infinity).filter(({ isNew }) => !isNew);
  return onScale.map((choice) => ({ ...choice, isNew: true, loose: choice.loose || !text }));
}

function complete() {
  const found = choicesFor(typed.value.trim());
  choices = found.filter((choice, place) => place < MOST_CHOICES || choice.isNew);
  const none = grades && typed.value ? (takesNumbers ? "That is no number." : "There is no such grade.") : "";
  const many = found.length > CHOICES_IN_VIEW ? `${found.length} to choose from. Scroll, or type to find one.` : "";
  say("#further", found.length ? many : none);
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
  list.children[Math.max(0, place)]?.scrollIntoView({ block: "nearest" });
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
