// The notebook in IndexedDB. Photos lie apart from their entries, so that listing or editing never touches one.
import { home } from "./settings.js";

const SHELVES = ["entries", "photos", "pictures"];
let connection = null;

const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function connect() {
  const request = indexedDB.open(home, 1);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("entries", { keyPath: "number", autoIncrement: true });
    request.result.createObjectStore("photos");
    request.result.createObjectStore("pictures");
  };
  return resultOf(request);
}

/** Resolves once all that `work` wrote is on the disk. If it rejects, nothing was written. */
async function transact(mode, work) {
  try {
    const transaction = (await (connection ??= connect())).transaction(SHELVES, mode, { durability: "strict" });
    const committed = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const shelves = Object.fromEntries(SHELVES.map((name) => [name, transaction.objectStore(name)]));
    return (await Promise.all([work(shelves), committed]))[0];
  } catch (error) {
    connection = null; // a phone may close it while the page sleeps
    throw error;
  }
}

export const allEntries = () => transact("readonly", ({ entries }) => resultOf(entries.getAll()));
export const photoOf = (entry) => transact("readonly", ({ photos }) => resultOf(photos.get(entry.number)));
export const picturesOf = (entry) => transact("readonly", ({ pictures }) => resultOf(pictures.get(entry.number)));

export const add = (entry, photo) =>
  transact("readwrite", async ({ entries, photos }) => {
    const number = await resultOf(entries.add(entry));
    photos.put(photo, number);
    return { ...entry, number };
  });

/** `edit` is given the entries as they are stored, not as this tab last saw them, and returns those to store. */
export const change = (numbers, edit, picturesByNumber = new Map()) =>
  transact("readwrite", async ({ entries, pictures }) => {
    const stored = await Promise.all(numbers.map((number) => resultOf(entries.get(number))));
    const edited = edit(stored.filter(Boolean));
    for (const entry of edited) {
      entries.put(entry);
      if (picturesByNumber.has(entry.number)) pictures.put(picturesByNumber.get(entry.number), entry.number);
    }
    return edited;
  });

export const erase = (numbers) =>
  transact("readwrite", (shelves) => {
    for (const shelf of Object.values(shelves)) numbers.forEach((number) => shelf.delete(number));
  });
