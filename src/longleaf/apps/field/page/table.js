// The notebook as CSV: a row for each photo, oldest first.
import { KINDS } from "./kinds.js";
import { fileName } from "./notebook.js";
import { inQuotes, joinedNames } from "./words.js";

const FORMULA = /^('*\s*[=+\-@]|'*[\t\r])/; // as in Longleaf's reader, which takes the apostrophe off again
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel garbles accents

export const pathOf = (entry) => `photos/${fileName(entry)}`;

const rounded = (value, places) => (value == null ? null : Number(value.toFixed(places)));

function cell(value) {
  if (typeof value !== "string") return String(rounded(value, 6) ?? "");
  const text = FORMULA.test(value) ? `'${value}` : value;
  // Excel splits at semicolons in much of the world, and a formula could start after one.
  return /[;\t,"\r\n]/.test(text) ? inQuotes(text) : text;
}

function row(plant, entry) {
  const answer = entry.answer ?? {};
  const name = entry.name ?? plant.name;
  const { label: guess = answer.label, ...own } = KINDS[plant.kind].cells(answer);
  return {
    path: pathOf(entry),
    label: name ?? guess,
    ...own,
    probability: !name || name === answer.label ? rounded(answer.probability, 4) : null,
    status: answer.status ?? "unanswered",
    checked: name ? "yes" : "",
    observation: `${plant.entries[0].prefix}-plant-${plant.number}`,
    taken_at: entry.takenAt,
    plot: entry.plot,
    note: entry.note,
    latitude: entry.place?.latitude,
    longitude: entry.place?.longitude,
    place_error_m: rounded(entry.place?.accuracy, 0),
    candidates: joinedNames(answer.candidates?.map((candidate) => candidate.label) ?? []),
    strangeness: rounded(answer.strangeness, 4),
    problem: answer.problem,
    model: answer.model,
    recognised_from: answer.recognisedFrom,
    original_name: entry.originalName,
  };
}

/** The plants are of one kind. */
export function csvBytes(plants) {
  const rows = [...plants].reverse().flatMap((plant) => plant.entries.map((entry) => row(plant, entry)));
  const columns = [...new Set(rows.flatMap(Object.keys))]; // only a measured photo has those of cover
  const filled = rows.map((cells) => columns.map((column) => cells[column]));
  const lines = [columns, ...filled].map((cells) => `${cells.map(cell).join(",")}\r\n`);
  return new TextEncoder().encode(BYTE_ORDER_MARK + lines.join(""));
}
