"use strict";
const token = new URLSearchParams(location.search).get("token");
const $ = (selector, within = document) => within.querySelector(selector);
const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
const cards = new Map(); // each card's element, to its files and its rows of the CSV
let queue = Promise.resolve();
let plants = 0;

function percent(share) {
  return share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

function inWords(answer) {
  if (answer.status === "ok") return ["One clear answer", answer.label, ""];
  if (answer.status === "unknown") {
    const advice = "This is unlike the photos that the model learned from. Don't rely on its nearest guess:";
    return ["Unknown", "Not something this model knows", advice];
  }
  const advice = "Another photo of the same plant may settle it. The candidates are:";
  const title = answer.sure_name ? `${answer.sure_name} (${answer.sure_rank})` : `Perhaps ${answer.label}`;
  return [answer.sure_name ? "Species unsure" : "Unsure", title, advice];
}

function setWords(card, kind, [status, title, advice]) {
  card.className = kind;
  $(".status", card).textContent = status;
  $("h2", card).textContent = title;
  $(".advice", card).textContent = advice;
}

function show(card, answers) {
  const answer = answers.find((one) => one.status !== "unreadable");
  setWords(card, answer.status, inWords(answer));
  for (const { label, probability } of answer.candidates.slice(0, answer.status === "unknown" ? 1 : undefined)) {
    const item = fromTemplate("#candidate");
    $(".name", item).textContent = label;
    if (answer.status === "unknown") {
      $("progress", item).hidden = true;
    } else {
      $("progress", item).value = probability;
      $(".chance", item).textContent = percent(probability);
    }
    $(".candidates", card).append(item);
  }
  for (const one of answers) {
    const figure = fromTemplate("#photo");
    const sources = [one.picture, one.heat_map];
    figure.querySelectorAll("img").forEach((image, i) => (sources[i] ? (image.src = sources[i]) : image.remove()));
    $("figcaption", figure).textContent = `${one.file}: ${one.problem ?? "bright is where the model looked"}`;
    $(".photos", card).append(figure);
  }
  $(".mark", card).hidden = false;
}

async function ask(files, plant) {
  if (files.reduce((sum, file) => sum + file.size, 0) > MOST_BYTES) {
    throw new Error(`That is more than ${MOST_BYTES / 1e6} MB. Send fewer or smaller photos.`);
  }
  const body = new FormData();
  files.forEach((file) => body.append("photos", file));
  body.append("plant", plant);
  body.append("heat_maps", "true");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  for (let tries = 1; ; tries++) {
    const response = await fetch("api/predict", { method: "POST", body, headers }).catch(() => {
      throw new Error("The server cannot be reached.");
    });
    const reply = await response.json().catch(() => ({ detail: "The server failed on this photo." }));
    if (response.ok) return reply;
    if (response.status !== 503 || tries === 5) throw new Error(reply.detail);
    await new Promise((resume) => setTimeout(resume, 2000));
  }
}

function addCard(files) {
  const card = fromTemplate("#card");
  const names = files.map((file) => file.name).join(", ");
  const plant = files.length > 1 ? `plant-${++plants}` : "";
  const replaceWith = (groups) => () => {
    removeCard(card);
    groups.forEach(addCard);
  };
  cards.set(card, { files, csv: "" });
  setWords(card, "waiting", ["Looking…", "", names]);
  $(".again", card).onclick = replaceWith([files]);
  $(".apart", card).onclick = replaceWith(files.map((file) => [file]));
  $("#answers").prepend(card);
  queue = queue.then(async () => {
    try {
      const reply = await ask(files, plant);
      cards.get(card).csv = reply.csv;
      show(card, reply.answers);
    } catch (error) {
      setWords(card, "failed", ["No answer", names, error.message]);
      $(".again", card).hidden = false;
    }
    $(".apart", card).hidden = !plant;
    refresh();
  });
}

function removeCard(card) {
  cards.delete(card);
  card.remove();
  refresh();
}

const ticked = () => [...cards.keys()].filter((card) => $(".mark input", card).checked);
const tables = () => [...cards.values()].map((entry) => entry.csv).filter(Boolean);
const addPhotos = (files) => [...files].forEach((file) => addCard([file]));

function refresh() {
  $("#actions").hidden = !tables().length;
  $("#join").disabled = ticked().length < 2;
}

$("#answers").onchange = refresh;
$("#take").onclick = () => $("#camera").click();
$("#choose").onclick = () => $("#files").click();
for (const input of [$("#camera"), $("#files")]) {
  input.onchange = () => {
    addPhotos(input.files);
    input.value = "";
  };
}
$("#join").onclick = () => {
  const chosen = ticked();
  const files = chosen.flatMap((card) => cards.get(card).files);
  chosen.forEach(removeCard);
  addCard(files);
  scrollTo(0, 0);
};
$("#download").onclick = () => {
  const parts = tables().map((csv, i) => (i ? csv.slice(csv.indexOf("\n") + 1) : csv));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  link.download = "answers.csv";
  link.click();
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("over", name === "dragover");
    if (name === "drop") addPhotos(event.dataTransfer.files);
  });
}
