// The classes: a button for each, with its colour, its key and its cover in this photo.
import { keptList } from "./review/kept.js";
import { settings } from "./review/server.js";

const KEYS = [..."1234567890qwtdghjkluvx"];
const list = document.querySelector("#classes");
const { items: names, keep } = keptList("classes"); // in the order in which they came up, so that each keeps its key
let press;

export { names };
export let current = names[0];
export const ofKey = (key) => names[KEYS.indexOf(key)];
export const whenPressed = (action) => (press = action);
export const colourOf = (name) => settings.colours[names.indexOf(name)] ?? "#000000";

/** The class that a typed name stands for, which may be a new one. */
export function spelled(typed) {
  const name = typed.normalize().trim().replace(/\s+/g, " ");
  const key = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ");
  return names.find((other) => key(other) === key(name)) ?? name;
}

export function meet(found) {
  names.push(...new Set(found.filter((name) => name && !names.includes(name))));
  current ??= names[0];
  keep();
}

export function choose(name) {
  meet([name]);
  current = name;
}

/** The new name takes the colour and the key of the old one, unless it has its own. */
export function rename(old, name) {
  if (names.includes(old)) names.splice(names.indexOf(old), 1, ...(names.includes(name) ? [] : [name]));
  choose(name);
}

/** `cover` has a share for some names, and `pressed` is the one in hand, if any. */
export function show(cover, pressed) {
  const buttons = [...list.querySelectorAll(".class")];
  for (const spare of buttons.slice(names.length)) spare.remove();
  names.forEach((name, place) => {
    const button = buttons[place] ?? document.querySelector("#class").content.firstElementChild.cloneNode(true);
    const [swatch, text, figure, key] = button.children;
    swatch.style.background = colourOf(name);
    text.textContent = button.title = name;
    figure.textContent = cover.has(name) ? `${(100 * cover.get(name)).toFixed(1)}%` : "";
    key.textContent = KEYS[place]?.toUpperCase() ?? "";
    Object.assign(button, { ariaPressed: String(name === pressed), onclick: () => press(name) });
    if (!button.isConnected) list.lastElementChild.before(button);
  });
}
