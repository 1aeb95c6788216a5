// The notebook: an entry for each photo, and the plants that they make up. Nothing changes here until it is stored.
import { afterPooling, distinct } from "./doubts.js";
import { recognised } from "./field-names.js";
import { home, recall, remember, settings } from "./settings.js";
import * as store from "./store.js";

const otherTabs = new BroadcastChannel(home);
const listeners = [];
let entries = new Map();

export const onChange = (listener) => listeners.push(listener);
export const announce = () => listeners.forEach((listener) => listener());
const numbersIn = (plants) => plants.flatMap((plant) => plant.entries.map((entry) => entry.number));
const plantNumber = (entry) => entry.plant ?? entry.number;

// The list of deleted entries is kept outside the database, which takes no write when the phone is full.
const deletedNumbers = () => recall("deleted", []);

async function read() {
  entries = new Map((await store.allEntries()).map((entry) => [entry.number, entry]));
  announce();
}

function adopt(stored) {
  stored.forEach((entry) => entries.set(entry.number, entry));
  otherTabs.postMessage("changed");
  announce();
  return stored;
}

export async function open() {
  otherTabs.onmessage = read;
  await read();
  forgetErased(); // if the browser has cleared the database, their numbers will be given again
}

/** A number that an entry shares with all others of the same photo. */
export const pictureOf = (entry) => entry.original ?? entry.number;

/** Newest first. With `deleted`, those that can still be brought back. */
export function plants({ deleted = false } = {}) {
  const hidden = new Set(deletedNumbers());
  const [groups, firstShowing] = [new Map(), new Map()];
  for (const entry of [...entries.values()].sort((one, other) => other.number - one.number)) {
    if (hidden.has(entry.number) !== deleted) continue;
    if (!groups.has(plantNumber(entry))) groups.set(plantNumber(entry), []);
    groups.get(plantNumber(entry)).unshift(entry);
    firstShowing.set(pictureOf(entry), entry.number);
  }
  const repeatsIn = (members) =>
    members.map((entry) => [entry.number, firstShowing.get(pictureOf(entry))]).filter(([own, first]) => own !== first);
  const all = [...groups].map(([number, group]) => ({ ...asPlant(number, group), repeats: repeatsIn(group), deleted }));
  return deleted ? all : recognised(all);
}

export const lastNumber = () => [...entries.keys()].reduce((one, other) => Math.max(one, other), 0);
export const plantsOf = (kind) => plants().filter((plant) => plant.kind === kind);

/** A plant belongs to the kind of model under which it got an answer or a label. Version 0.4.0 knew only one. */
function kindOf(stored) {
  const marked = stored.find((entry) => entry.name || entry.answer);
  return marked ? (marked.kind ?? "one name") : settings.kind;
}

/** `answer` is the model's, and `names` are the person's. If these agree, that is the `name` of all its photos. */
function asPlant(number, stored) {
  const kind = kindOf(stored);
  const doubts = stored.length > 1 ? afterPooling(stored, kind) : [];
  const doubted = (entry) => ({ ...entry, answer: { ...entry.answer, status: "unsure" } });
  const members = stored.map((entry) => (doubts.length && entry.answer?.status === "ok" ? doubted(entry) : entry));
  const names = distinct(members.map((entry) => entry.name));
  return {
    number,
    kind,
    entries: members,
    plot: members.find((entry) => entry.plot)?.plot ?? "",
    day: members[0].takenAt.slice(0, 10),
    answer: (members.find((entry) => entry.answer?.label) ?? members[0]).answer,
    failure: members[0].failure,
    names,
    name: names.length === 1 ? names[0] : undefined,
    doubts,
  };
}

async function earlierCopy({ crc }, photo) {
  for (const entry of entries.values()) {
    if (entry.crc === crc && (await store.photoOf(entry))?.size === photo.size) return pictureOf(entry);
  }
}

export async function add(facts, photo) {
  const original = await earlierCopy(facts, photo);
  // Many notebooks end up in one collection, so the names of photos and plants start differently in each.
  const prefix = entries.values().next().value?.prefix ?? Array.from({ length: 5 }, randomLetter).join("");
  return adopt([await store.add({ ...facts, prefix, original }, photo)])[0];
}

const randomLetter = () => "bcdfghjklmnpqrstvwxz"[Math.floor(20 * Math.random())];

export const fileName = (entry) => `${entry.prefix}-${String(entry.number).padStart(4, "0")}.${entry.extension}`;

async function set(numbers, fields) {
  adopt(await store.change(numbers, (stored) => stored.map((entry) => ({ ...entry, ...fields }))));
}

export const annotate = (entry, fields) => set([entry.number], fields);
export const askAgain = (chosen) => set(numbersIn(chosen), { failure: null });
export const separate = (plant) => set(numbersIn([plant]), { plant: null, answer: null, failure: null });

/** The model may have changed while the person was choosing, and have answered meanwhile as another kind. */
export async function name(plant, label) {
  const edit = (stored) => {
    const forgotten = kindOf(stored) === plant.kind ? {} : { answer: null };
    return stored.map((entry) => ({ ...entry, ...forgotten, name: label, kind: plant.kind }));
  };
  adopt(await store.change(numbersIn([plant]), edit));
}

export function pool(chosen) {
  const numbers = numbersIn(chosen);
  return set(numbers, { plant: Math.min(...numbers), answer: null, failure: null });
}

/** Stores an outcome for each photo, unless the plant was meanwhile pooled, separated or named as another kind. */
export async function record(plant, outcomes, pictures) {
  const numbers = numbersIn([plant]);
  const now = plants().find((other) => other.number === plant.number);
  if (!now || String(numbersIn([now])) !== String(numbers)) return;
  const isAsItWas = (entry) => plantNumber(entry) === plant.number && entry.plant === plant.entries[0].plant;
  const edit = (stored) =>
    stored.every(isAsItWas) && kindOf(stored) === settings.kind
      ? stored.map((entry) => ({ ...entry, ...outcomes[numbers.indexOf(entry.number)], kind: settings.kind }))
      : [];
  const stored = await store.change(numbers, edit, pictures);
  if (stored.length < numbers.length) await read();
  adopt(stored);
}

function markDeleted(numbers) {
  remember("deleted", [...new Set(numbers)]);
  adopt([]);
}

const forgetErased = () => markDeleted(deletedNumbers().filter((number) => entries.has(number)));

/** They can be brought back until they are erased. */
export const remove = (chosen) => markDeleted([...deletedNumbers(), ...numbersIn(chosen)]);
export const deletedCount = () => deletedNumbers().length;

export function bringBack(chosen) {
  const numbers = new Set(numbersIn(chosen));
  markDeleted(deletedNumbers().filter((number) => !numbers.has(number)));
}

export async function eraseDeleted() {
  const numbers = deletedNumbers();
  if (!numbers.length) return;
  await store.erase(numbers);
  numbers.forEach((number) => entries.delete(number));
  forgetErased();
}
