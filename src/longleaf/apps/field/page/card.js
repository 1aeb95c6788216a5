// One plant's card.
import { retry } from "./answering.js";
import { openDetails } from "./details.js";
import { $, fromTemplate } from "./dom.js";
import { openNaming } from "./naming.js";
import * as notebook from "./notebook.js";
import { showPicture } from "./pictures.js";
import { inWords, percent } from "./words.js";

function candidateLine({ label, probability }) {
  const line = fromTemplate("#candidate");
  $(".name", line).textContent = label;
  $(".chance", line).textContent = percent(probability);
  return line;
}

function photoLine(entry, plant) {
  const line = fromTemplate("#photo");
  $(".number", line).textContent = `Photo ${entry.number}`;
  $(".given", line).textContent = plant.names.length > 1 ? (entry.name ?? "") : "";
  $(".when", line).textContent = entry.takenAt.slice(0, 16);
  $(".plot", line).textContent = [entry.plot && `Plot ${entry.plot}`, entry.place && "Place recorded"]
    .filter(Boolean)
    .join(" · ");
  $(".note", line).textContent = entry.note;
  showPicture(entry, $("img", line));
  return line;
}

export function card(plant) {
  const element = fromTemplate("#card");
  const { kind, status, title, advice } = inWords(plant);
  const listsCandidates = kind === "ok" || kind === "unsure";
  element.className = kind;
  $(".status", element).textContent = status;
  $("h2", element).textContent = title;
  $(".advice", element).textContent = advice;
  $(".doubts", element).textContent = plant.doubts.join(" ");
  if (listsCandidates) $(".candidates", element).append(...plant.answer.candidates.map(candidateLine));
  $(".photos", element).append(...plant.entries.map((entry) => photoLine(entry, plant)));

  // Confirming takes one tap, so it is offered only where the title shows the name that it would store.
  $(".confirm", element).hidden = !(listsCandidates && title.endsWith(plant.answer.label));
  $(".confirm", element).onclick = () => notebook.name(plant, plant.answer.label);
  $(".correct", element).textContent = plant.names.length || !$(".confirm", element).hidden ? "Change" : "Name it";
  $(".correct", element).onclick = () => openNaming(plant);
  $(".again", element).hidden = !plant.failure;
  $(".again", element).onclick = () => retry(plant);
  $(".more", element).onclick = $(".photos", element).onclick = () => openDetails(plant);
  return element;
}
