// The notebook as CSV: a row for each photo, oldest first.
import { fileName } from "./notebook.js";

const FORMULA = /^('*\s*[=+\-@]|'*[\t\r])/; // as in Longleaf's reader, which takes the apostrophe off again
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel garbles accents

export const pathOf = (entry) => `photos/${fileName(entry)}`;

const quoted = (text, separator) => (/["\r\n]/.test(text) || text.includes(separator) ? inQuotes(text) : text);
const inQuotes = (text) => `"${text.replaceAll('"', '""')}"`;
const rounded = (value, places) => (value == null ? null : Number(value.toFixed(places)));

function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = FORMULA.test(value) ? `'${value}` : value;
  // Excel splits at semicolons in much of the world, and a formula could start after one.
  return /[;\t]/.test(text) ? inQuotes(text) : quoted(text, ",");
}

function row(plant, entry) {
  const answer = entry.answer ?? {};
  const name = entry.name ?? plant.name;
  const label = name ?? answer.label;
  return {
    path: pathOf(entry),
    label,
    probability: label === answer.label ? rounded(answer.probability, 4) : null,
    status: answer.status ?? "unanswered",
    checked: name ? "yes" : "",
    observation: `${plant.entries[0].prefix}-plant-${plant.number}`,
    taken_at: entry.takenAt,
    plot: entry.plot,
    note: entry.note,
    latitude: rounded(entry.place?.latitude, 6),
    longitude: rounded(entry.place?.longitude, 6),
    place_error_m: rounded(entry.place?.accuracy, 0),
    candidates: answer.candidates?.map((candidate) => quoted(candidate.label, "|")).join("|"),
    strangeness: rounded(answer.strangeness, 4),
    problem: answer.problem,
    model: answer.model,
    original_name: entry.originalName,
  };
}

export function csvBytes(plants) {
  const rows = [...plants].reverse().flatMap((plant) => plant.entries.map((entry) => row(plant, entry)));
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => `${cells.map(cell).join(",")}\r\n`);
  return new TextEncoder().encode(BYTE_ORDER_MARK + lines.join(""));
}
