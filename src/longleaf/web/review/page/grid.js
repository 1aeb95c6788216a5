// The photos of one screen, the cursor and the marks.
import { unsaved } from "./outbox.js";
import { enlarge, enlarged, forgetExamples, showExamples } from "./pictures.js";
import { say } from "./progress.js";
import { pictureOf } from "./server.js";
import { introduction } from "./words.js";

const grid = document.querySelector("#grid");
const marked = new Set();
let cursor = 0;
export let screen = { kind: "waiting", photos: [] };

export const open = () => screen.photos.filter((photo) => !photo.done);
export const markedOrOpen = () => (marked.size ? [...marked] : open());
export const markedOrCurrent = () => (marked.size ? [...marked] : screen.photos.slice(cursor, cursor + 1));
export const isBusy = () => grid.ariaBusy === "true";
export const setBusy = () => (grid.ariaBusy = "true");
export const decisionOf = (photo) => unsaved().findLast(({ id }) => id === photo.id)?.new ?? photo.saved;

// The grid is busy until its pictures are there, so that a quick second key confirms nothing unseen.
export async function show(next) {
  setBusy();
  screen = next;
  marked.clear();
  forgetExamples();
  const [heading, hint] = introduction(screen);
  say("#heading", heading);
  say("#hint", hint);
  grid.replaceChildren(...screen.photos.map(card));
  scrollTo(0, 0);
  moveTo(Math.max(0, screen.photos.indexOf(open()[0])));
  await Promise.allSettled([...grid.querySelectorAll("img")].map((picture) => picture.decode()));
  if (screen === next) grid.ariaBusy = "false";
}

function card(photo, place) {
  const item = document.querySelector("#card").content.firstElementChild.cloneNode(true);
  Object.assign(item.querySelector("img"), { src: pictureOf(photo.id), alt: photo.name, title: photo.name });
  item.onclick = () => {
    moveTo(place);
    toggleMark();
  };
  item.ondblclick = enlargeCurrent;
  return item;
}

export function redraw() {
  const waiting = new Set(unsaved().map(({ id }) => id));
  screen.photos.forEach((photo, place) => {
    const item = grid.children[place];
    const { label, aside } = decisionOf(photo);
    const state = waiting.has(photo.id) ? "waiting" : photo.done ? "saved" : "open";
    const proposal = photo.proposed ? `${photo.proposed}?` : "No name yet";
    const sign = { waiting: "Saving: ", saved: label ? "✓ " : "" }[state];
    item.querySelector(".caption").textContent = photo.done ? sign + (label || aside) : proposal;
    item.className = state;
    item.ariaSelected = String(marked.has(photo));
    item.tabIndex = place === cursor ? 0 : -1;
  });
  const proposed = markedOrOpen().filter((photo) => photo.proposed).length;
  say("[data-action=confirm] span", proposed ? `Confirm ${proposed}` : `Name ${markedOrOpen().length}`);
  say("[data-action=name] span", marked.size ? `Name ${marked.size}` : "Name one");
  const current = screen.photos[cursor];
  if (current) showExamples(decisionOf(current).label || current.likeliest[0] || "", current.id);
}

function moveTo(place) {
  if (screen.photos[place]) cursor = place;
  redraw();
  if (enlarged.open) enlargeCurrent();
  else focus();
}

export const focus = () => grid.children[cursor]?.focus();

export function move(across, down) {
  moveTo(cursor + across + down * getComputedStyle(grid).gridTemplateColumns.split(" ").length);
}

export function moveOn() {
  marked.clear();
  const next = screen.photos.findIndex((photo, place) => place >= cursor && !photo.done);
  moveTo(next < 0 ? screen.photos.indexOf(open()[0]) : next);
}

export function toggleMark() {
  const photo = screen.photos[cursor];
  if (photo && !marked.delete(photo)) marked.add(photo);
  redraw();
}

export function markAll() {
  const all = open().every((photo) => marked.has(photo));
  marked.clear();
  if (!all) open().forEach((photo) => marked.add(photo));
  redraw();
}

export function enlargeCurrent() {
  const photo = screen.photos[cursor];
  if (photo) enlarge(photo.id, photo.name);
}
