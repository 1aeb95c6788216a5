// The sheet that says what was seen in a plot, or on a day. It counts as `predict --counts` does.
import { $, button } from "./dom.js";
import { find } from "./finding.js";
import { KINDS } from "./kinds.js";
import * as notebook from "./notebook.js";
import { isWithin, offerScope, plotKey, scopeOf } from "./scope.js";
import { settings } from "./settings.js";
import { nameKey } from "./shared/search.js";
import { counted, inNaturalOrder, listed } from "./words.js";

const COLUMNS = ["checked", "ok", "unsure"];
const LEFT_OUT = { unknown: "unknown", disputed: "that you named in two ways", unanswered: "without an answer" };
const sheet = $("#counts");

/** Of plants in one plot that show the same photos, the one that the person checked, or else the fullest. */
function withoutCopies(plants) {
  const seen = new Set();
  const first = (one, other) => other.names.length - one.names.length || other.entries.length - one.entries.length;
  return [...plants].sort(first).filter((plant) => {
    const before = seen.size;
    plant.entries.forEach((entry) => seen.add(`${notebook.pictureOf(entry)} ${plotKey(plant.plot)}`));
    return seen.size > before;
  });
}

function standing({ names, answer }) {
  if (names.length) return names.length > 1 ? "disputed" : "checked";
  return answer?.label ? answer.status : "unanswered";
}

/** Each name with its number of plants in each column, in the model's order and then in that of the alphabet. */
function tally(plants) {
  const rows = new Map(settings.classes.map((name) => [nameKey(name), { name }]));
  const { namesIn } = KINDS[settings.kind];
  const labelOf = (plant) => plant.name ?? plant.answer.label;
  const countable = plants.filter((plant) => COLUMNS.includes(standing(plant)));
  for (const plant of countable.sort((one, other) => inNaturalOrder(labelOf(one), labelOf(other)))) {
    const names = namesIn(labelOf(plant));
    for (const name of names.length ? names : [labelOf(plant)]) {
      if (!rows.has(nameKey(name))) rows.set(nameKey(name), { name });
      const row = rows.get(nameKey(name));
      row[standing(plant)] = (row[standing(plant)] ?? 0) + 1;
    }
  }
  return [...rows.values()].filter((row) => COLUMNS.some((column) => row[column]));
}

function line(row) {
  const [element, text] = [document.createElement("tr"), KINDS[settings.kind].said(row.name)];
  const numbers = COLUMNS.map((column) => row[column] ?? 0);
  const showPlants = () => {
    sheet.close();
    find({ ...scopeOf(sheet), text });
  };
  element.insertCell().append(button(text, showPlants));
  for (const number of [numbers.reduce((one, other) => one + other), ...numbers]) element.insertCell().append(number);
  return element;
}

function draw() {
  const within = notebook.plantsOf(settings.kind).filter((plant) => isWithin(plant, scopeOf(sheet)));
  const plants = withoutCopies(within);
  const count = (name) => plants.filter((plant) => standing(plant) === name).length;
  const leftOut = Object.keys(LEFT_OUT).filter(count).map((name) => `${count(name)} ${LEFT_OUT[name]}`);
  const copies = within.length - plants.length;
  $("h2", sheet).textContent = counted(plants.length, "plant");
  $("tbody", sheet).replaceChildren(...tally(plants).map(line));
  $("p", sheet).textContent = [
    leftOut.length && `Not in the table: ${listed(leftOut)}.`,
    copies && `Left out as added twice: ${copies}.`,
    "Clear and Unsure are answers that you have not checked. Pooled photos count once.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** It opens on the current plot, and on the day of that plot's last photo. */
function openCounts() {
  const [plants, plot] = [notebook.plantsOf(settings.kind), plotKey($("#plot").value)];
  const last = plants.find((plant) => isWithin(plant, { plot }));
  offerScope(sheet, plants, { plot, day: last?.day });
  draw();
  sheet.showModal();
}

export function offerCounts() {
  $("#open-counts").onclick = openCounts;
  sheet.onchange = draw;
  notebook.onChange(() => sheet.open && draw());
}
