// The photos of one screen, the cursor and the marks.
import { inWords, labelOf } from "./labels.js";
import { unsaved } from "./outbox.js";
import { enlarge, enlarged, forgetExamples, showExamples } from "./pictures.js";
import { say, showSaving } from "./progress.js";
import { pictureOf } from "./server.js";
import { appeared, isUnseen, loading } from "./shared/haste.js";
import { introduction, mainAction, nameAction, unlabelled } from "./words.js";

const grid = document.querySelector("#grid");
const marked = new Set();
const viewed = new WeakSet();
const tickSteps = []; // since the last decision
let cursor = 0;
let marksAreSpent = false;
export let screen = { kind: "waiting", photos: [] };

export const open = () => screen.photos.filter((photo) => !photo.done || photo.ticked);
export const ticked = () => screen.photos.filter((photo) => photo.ticked);
export const markedOrCurrent = () => (marked.size ? [...marked] : screen.photos.slice(cursor, cursor + 1));
export const isBusy = () => isUnseen(grid);
export const decisionOf = (photo) => unsaved().findLast(({ id }) => id === photo.id)?.new ?? photo.saved;
export const whenRedrawn = (listener) => grid.addEventListener("redrawn", listener);

export function currentIsHidden() {
  if (enlarged.open) return enlarged.dataset.photo !== screen.photos[cursor]?.id; // by an example
  return !marked.size && grid.children[cursor] && !isInView(cursor);
}

/** Those to ask a label for. Only photos that were put together for looking alike may well share one. */
export function markedOrNameless() {
  const nameless = open().filter((photo) => !photo.proposed);
  const oneByOne = screen.kind !== "cluster";
  return marked.size ? [...marked] : oneByOne ? nameless.filter((photo) => photo === screen.photos[cursor]) : nameless;
}

/** The screen as an undo should bring it back, which counts decisions that are still on their way. */
export function snapshot() {
  return { ...screen, photos: screen.photos.map((photo) => ({ ...photo, saved: decisionOf(photo) })) };
}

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
  tickSteps.length = 0;
  forgetExamples();
  const [heading, hint] = introduction(screen);
  say("#heading", heading);
  say("#hint", hint);
  document.querySelector("[data-action=back]").hidden = screen.kind !== "named";
  grid.replaceChildren(...screen.photos.map(card));
  scrollTo(0, 0);
  moveTo(Math.max(0, screen.photos.indexOf(open()[0])));
  const pictures = [...grid.querySelectorAll("img")];
  await Promise.allSettled(pictures.map((picture) => picture.decode()));
  if (screen !== next) return;
  const wide = pictures.filter((picture) => picture.naturalWidth > 1.2 * picture.naturalHeight);
  grid.toggleAttribute("data-wide", wide.length > 0.8 * pictures.length);
  grid.className = "";
  redraw();
  appeared(grid);
}

function isInView(place) {
  const [picture, caption] = [...grid.children[place].children].map((part) => part.getBoundingClientRect());
  const middle = ({ top, bottom }) => (top + bottom) / 2;
  return middle(picture) > 0 && middle(caption) < document.querySelector("footer").getBoundingClientRect().top;
}

function card(photo, place) {
  const item = document.querySelector("#card").content.firstElementChild.cloneNode(true);
  Object.assign(item.querySelector("img"), { src: pictureOf(photo.id), alt: photo.name, title: photo.name });
  item.querySelector("img").onload = redraw;
  const doubt = photo.suggested ? `\nOr ${inWords(photo.suggested)}?` : "";
  item.querySelector("small").textContent = screen.kind === "named" ? photo.name + doubt : "";
  item.onclick = () => {
    moveTo(place);
    toggleMark();
  };
  item.ondblclick = enlargeCurrent;
  return item;
}

/** A photo's class in the style sheet, and its caption. */
function appearance(photo) {
  const { label, aside } = decisionOf(photo);
  if (photo.ticked) return ["ticked", `To save: ${inWords(labelOf(photo.ticked))}`];
  if (!photo.done) return ["open", photo.proposed ? `${inWords(photo.proposed)}?` : unlabelled];
  if (unsaved().some(({ id }) => id === photo.id)) return ["waiting", `Saving: ${inWords(label) || aside}`];
  return label ? ["saved", `✓\u00a0${inWords(label)}`] : ["aside", aside];
}

export function redraw() {
  screen.photos.forEach((photo, place) => {
    const item = grid.children[place];
    [item.className, item.querySelector(".caption").textContent] = appearance(photo);
    item.ariaSelected = String(marked.has(photo));
    item.tabIndex = place === cursor ? 0 : -1;
  });
  grid.dispatchEvent(new Event("redrawn")); // first, since the palette may cover a row
  const isSeen = (place) => !grid.className && grid.children[place].querySelector("img").naturalWidth && isInView(place);
  screen.photos.forEach((photo, place) => isSeen(place) && viewed.add(photo));
  say("[data-action=confirm] span", mainAction(ticked().length, confirmable().length, markedOrNameless().length));
  showSaving(unsaved().length + ticked().length);
  say("[data-action=name] span", nameAction(marked.size));
  const current = screen.photos[cursor];
  if (!current) return;
  showExamples(decisionOf(current).label || current.proposed || current.likeliest?.[0] || "", current.id);
  if (enlarged.dataset.photo === current.id) say("#enlarged form span", `${current.name}: ${appearance(current)[1]}`);
}

/** `namesFor` gives a photo's new ticks. Marks last through several, but not into the next photo. */
export function setTicks(photos, namesFor) {
  tickSteps.push(photos.map((photo) => [photo, photo.ticked]));
  for (const photo of photos) photo.ticked = namesFor(photo);
  marksAreSpent = true;
  redraw();
}

/** Takes back the last tick, and says whether that was the last thing done. */
export function undoTick() {
  const step = tickSteps.pop();
  for (const [photo, before] of step ?? []) photo.ticked = before;
  redraw();
  return Boolean(step);
}

function moveTo(place) {
  if (marksAreSpent) marked.clear();
  marksAreSpent = false;
  if (screen.photos[place]) cursor = place;
  redraw();
  if (enlarged.open) enlargeCurrent();
  else reveal();
}

export const returnTo = (photo) => moveTo(screen.photos.indexOf(photo));

export const forgetTickSteps = () => tickSteps.splice(0);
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
  marksAreSpent = false;
  const photo = screen.photos[cursor];
  if (photo && !marked.delete(photo)) marked.add(photo);
  redraw();
}

export function markAll() {
  marksAreSpent = false;
  const photos = screen.kind === "named" ? screen.photos : open();
  const all = photos.every((photo) => marked.has(photo));
  marked.clear();
  if (!all) photos.forEach((photo) => marked.add(photo));
  redraw();
}

export function enlargeCurrent() {
  const photo = screen.photos[cursor];
  if (photo) enlarge(photo.id, photo.name);
  else enlarged.close();
  if (enlarged.open) enlarged.querySelector("form").before(document.querySelector("#palette"));
  redraw();
}
