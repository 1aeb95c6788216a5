// The row of names to tick, or of grades to press, with a digit for each.
import { decide } from "./deciding.js";
import * as grid from "./grid.js";
import { keptList } from "./kept.js";
import { grades, isNumber, labelOf, listsNames, namesOf, NO_NAMES, scaleOf } from "./labels.js";
import { progress } from "./progress.js";
import { settings } from "./server.js";

const MOST_NAMES = 24;
const MOST_GRADES = 12; // beyond that it is a measurement, which is typed
const palette = document.querySelector("#palette");
const met = keptList("names"); // in the order in which they came up, so that a name keeps its digit
let choices = [];

export const choiceOfKey = (digit) => choices.find(({ key }) => key === digit);
const tickedOn = (photo) => photo.ticked ?? namesOf(grid.decisionOf(photo).label || photo.proposed);
const allShow = (photos, name) => photos.length > 0 && photos.every((photo) => tickedOn(photo).includes(name));

/** Ticks are saved only on request, since a list may not be whole yet. */
export function tick(photos, name, on = !allShow(photos, name)) {
  grid.setTicks(photos, (photo) => [...tickedOn(photo).filter((other) => other !== name), ...(on ? [name] : [])]);
}

export function saveTicks() {
  const isInUse = (name) => Object.hasOwn(progress.classes, name);
  decide(grid.ticked(), (photo) => ({ label: labelOf(photo.ticked), offered: photo.ticked.every(isInUse) }));
}

function nameChoices() {
  const commonest = Object.keys(progress.classes).sort((one, other) => progress.classes[other] - progress.classes[one]);
  const inUse = new Set([...commonest, ...grid.screen.photos.flatMap(tickedOn)]); // some may not be saved yet
  met.items.push(...[...inUse].filter((name) => !met.items.includes(name)).slice(0, MOST_NAMES));
  met.keep();
  const first = met.items.filter((name) => inUse.has(name)).slice(0, MOST_NAMES);
  const names = [...new Set([...first, ...grid.markedOrCurrent().flatMap(tickedOn)])];
  const none = { label: NO_NAMES, text: "None of these", key: "0" };
  return [none, ...names.map((name, place) => ({ name, text: name, key: place < 9 ? String(place + 1) : "" }))];
}

// A digit decides at once only on a scale that is known to be whole. On any other, 1 may be the start of 12.
function gradeChoices() {
  const scale = scaleOf(Object.keys(progress.classes));
  const known = settings.order.length ? settings.order : settings.of_run;
  const areDigits = known.length > 0 && known.every((grade) => /^\d$/.test(grade));
  const areWords = !known.every(isNumber);
  const keyOf = (grade, place) => (areDigits ? grade : areWords ? String(place + 1) : "");
  if (scale.length > MOST_GRADES) return [];
  return scale.map((label, place) => ({ label, text: label, key: keyOf(label, place).replace(/.{2,}/, "") }));
}

/** `press` gets the choice: a `name` to tick, or a whole `label`. */
export function showPalette(press) {
  const latest = !grid.screen.photos.length ? choices : listsNames ? nameChoices() : grades ? gradeChoices() : [];
  const isNew = JSON.stringify(latest) !== JSON.stringify(choices);
  if (isNew) palette.replaceChildren(...latest.map((choice) => button(choice, press)));
  choices = latest;
  choices.forEach(({ name }, place) => {
    if (name) palette.children[place].ariaPressed = String(allShow(grid.markedOrCurrent(), name));
  });
}

function button(choice, press) {
  const element = Object.assign(document.createElement("button"), { onclick: () => press(choice) });
  element.append(Object.assign(document.createElement("span"), { textContent: choice.text }));
  if (choice.key && choice.key !== choice.text) {
    element.append(" ", Object.assign(document.createElement("kbd"), { textContent: choice.key }));
  }
  return element;
}
