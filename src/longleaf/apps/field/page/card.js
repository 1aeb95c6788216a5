// One plant's card.
import { retry } from "./answering.js";
import { openDetails } from "./details.js";
import { $, fromTemplate } from "./dom.js";
import { KINDS } from "./kinds.js";
import { openNaming } from "./naming.js";
import * as notebook from "./notebook.js";
import { showPicture } from "./pictures.js";
import { inWords } from "./sayings.js";
import { plotInWords } from "./scope.js";
import { settings } from "./settings.js";
import { listed, percent } from "./words.js";

function candidateLine({ label, probability, colour }) {
  const line = fromTemplate("#candidate");
  if (colour) Object.assign(line.style, { borderLeft: `20px solid ${colour}`, paddingLeft: "8px" });
  $(".name", line).textContent = label;
  $(".chance", line).textContent = percent(probability);
  return line;
}

function photoLine(entry, plant) {
  const line = fromTemplate("#photo");
  $(".number", line).textContent = `Photo ${entry.number}`;
  $(".given", line).textContent = plant.names.length > 1 && entry.name ? KINDS[plant.kind].said(entry.name) : "";
  $(".when", line).textContent = entry.takenAt.slice(0, 16);
  $(".plot", line).textContent = [entry.plot && plotInWords(entry.plot), entry.place && "Place recorded"]
    .filter(Boolean)
    .join(" · ");
  $(".note", line).textContent = entry.note;
  showPicture(entry, $("img", line));
  return line;
}

/** What the person should know before deciding. */
function remarks({ kind, entries, answer, names, doubts, repeats }) {
  const { plural, photosAgree } = KINDS[kind];
  if (kind !== settings.kind) return [`This is from an earlier model, of ${plural}, and is exported apart.`];
  const all = [...doubts, ...repeats.map(([own, first]) => `Photo ${own} is the same photo as Photo ${first}.`)];
  const unreliable = names.length || answer?.status === "unknown" ? [] : (answer?.unreliable ?? []);
  if (unreliable.length) all.unshift(`The model's report says not to rely on it for ${listed(unreliable)}.`);
  const goesToEach = !photosAgree && entries.length > 1 && !names.length;
  return goesToEach ? [...all, "What you confirm or choose is learned for each of these photos."] : all;
}

export function card(plant) {
  const element = fromTemplate("#card");
  const { lines, verb } = KINDS[plant.kind];
  const { look, status, title, advice, hidesLabel } = inWords(plant);
  const showsAnswer = look === "ok" || look === "unsure";
  element.className = look;
  $(".status", element).textContent = status;
  $("h2", element).textContent = title;
  $(".advice", element).textContent = advice;
  $(".doubts", element).textContent = remarks(plant).join(" ");
  const hasChances = showsAnswer && !plant.answer.recognisedFrom;
  if (hasChances) $(".candidates", element).append(...lines(plant.answer).map(candidateLine));
  $(".photos", element).append(...plant.entries.map((entry) => photoLine(entry, plant)));

  // Confirming takes one tap, so it is offered only where the title shows the label that it would store.
  const canConfirm = showsAnswer && !hidesLabel && verb;
  $(".confirm", element).hidden = !canConfirm;
  $(".confirm", element).onclick = () => notebook.name(plant, plant.answer.label);
  $(".correct", element).textContent = plant.names.length || canConfirm ? "Change" : `${verb} it`;
  $(".correct", element).onclick = () => openNaming(plant);
  $(".correct", element).hidden = $(".mark", element).hidden = plant.kind !== settings.kind || !verb;
  $(".again", element).hidden = !plant.failure;
  $(".again", element).onclick = () => retry(plant);
  $(".more", element).onclick = $(".photos", element).onclick = () => plant.deleted || openDetails(plant);
  $(".restore", element).onclick = () => notebook.bringBack([plant]);
  return element;
}
