// The photos of one screen, the cursor and the marks.
import { unsaved } from "./outbox.js";
import { enlarge, enlarged, forgetExamples, showExamples } from "./pictures.js";
import { say } from "./progress.js";
import { pictureOf } from "./server.js";
import { appeared, isUnseen, loading } from "./shared/haste.js";
import { introduction } from "./words.js";

const grid = document.querySelector("#grid");
const marked = new Set();
const viewed = new WeakSet();
let cursor = 0;
export let screen = { kind: "waiting", photos: [] };

export const open = () => screen.photos.filter((photo) => !photo.done);
export const markedOrNameless = () => (marked.size ? [...marked] : open().filter((photo) => !photo.proposed));
export const markedOrCurrent = () => (marked.size ? [...marked] : screen.photos.slice(cursor, cursor + 1));
export const currentIsHidden = () => !marked.size && grid.children[cursor] && !isInView(cursor);
export const isBusy = () => isUnseen(grid);
export const decisionOf = (photo) => unsaved().findLast(({ id }) => id === photo.id)?.new ?? photo.saved;

/** The photos whose captions show a proposal that Confirm would store. Unless marked, they must have been in view. */
export function confirmable() {
  return open().filter((photo) => photo.proposed && (marked.size ? marked : viewed).has(photo));
}

export function setBusy() {
  grid.className = "loading";
  loading(grid);
}

/** Keeps a new screen busy for another moment. */
export const stayBusy = () => grid.className || appeared(grid);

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
  if (screen !== next) return;
  grid.className = "";
  appeared(grid);
}

function isInView(place) {
  const { top, bottom } = grid.children[place].querySelector(".caption").getBoundingClientRect();
  return top > 0 && (top + bottom) / 2 < document.querySelector("footer").getBoundingClientRect().top;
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
  screen.photos.forEach((photo, place) => isInView(place) && viewed.add(photo));
  const proposed = confirmable().length;
  const nameless = markedOrNameless().length;
  say("[data-action=confirm] span", proposed ? `Confirm ${proposed}` : nameless ? `Name ${nameless}` : "Next");
  say("[data-action=name] span", marked.size ? `Name ${marked.size}` : "Name one");
  const current = screen.photos[cursor];
  if (current) showExamples(decisionOf(current).label || current.likeliest[0] || "", current.id);
}

function moveTo(place) {
  if (screen.photos[place]) cursor = place;
  redraw();
  if (enlarged.open) enlargeCurrent();
  else reveal();
}

export const focus = () => grid.children[cursor]?.focus({ preventScroll: true });

export function reveal() {
  focus();
  grid.children[cursor]?.scrollIntoView({ block: "nearest" });
}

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
