// Both pages ignore a press that comes before the person can have seen what it would do: within a moment of the last
// press of that key or at that place, or on something that has only just appeared.
const MOMENT = 500; // milliseconds, the usual limit of a double click
const FINGER = 48; // pixels
const timers = new WeakMap();
let last = { shownAt: -Infinity };

export const isUnseen = (element) => Boolean(element.closest("[aria-busy=true]"));

/** The element takes no press until a moment after it has `appeared`. */
export function loading(element) {
  clearTimeout(timers.get(element));
  element.setAttribute("aria-busy", "true");
}

/** For what the page shows or moves by itself, perhaps under a finger that is already on its way. */
export function appeared(element) {
  loading(element);
  timers.set(element, setTimeout(() => element.setAttribute("aria-busy", "false"), MOMENT));
}

const comesSoon = (event) => event.timeStamp - last.shownAt < MOMENT;

function ignore(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// A slow phone shows late what a press did, so the moment starts with the next frame.
function restartMoment() {
  const press = last;
  press.shownAt = Infinity;
  requestAnimationFrame(() => (press.shownAt = performance.now()));
}

function onPointer(event) {
  const { clientX: x, clientY: y, target } = event;
  const again = comesSoon(event) && Math.hypot(x - last.x, y - last.y) < FINGER;
  const meant = target === last.target && target.closest("[data-double-click]");
  last = { x, y, target, hasty: (again && !meant) || isUnseen(target) };
  restartMoment();
}

function onClick(event) {
  if (!event.isTrusted) return; // the page's own, such as starts a download
  restartMoment();
  if (last.hasty || isUnseen(event.target)) ignore(event);
}

function onKey(event, decidingKeys) {
  const { target, repeat } = event;
  const key = event.key?.toLowerCase() ?? ""; // autofill sends none
  const typing = target.matches("textarea, input:not([type=checkbox])");
  const pressesControl = key === "enter" || (key === " " && target.matches("button, input"));
  const decides = typing ? key === "enter" && target.matches("input") : pressesControl || decidingKeys.includes(key);
  const again = repeat || (comesSoon(event) && key === last.key);
  const heldIntoField = typing && repeat && key.length === 1 && target !== last.target;
  const hasty = heldIntoField || (decides && again) || (pressesControl && isUnseen(target));
  last = { key, target: repeat ? last.target : target, hasty };
  restartMoment();
  if (hasty) ignore(event);
}

/** `decidingKeys` are the page's own keys, in lower case, that change a decision. */
export function ignoreHaste(decidingKeys = []) {
  addEventListener("pointerdown", onPointer, true);
  addEventListener("click", onClick, true);
  addEventListener("dblclick", onClick, true);
  addEventListener("keydown", (event) => onKey(event, decidingKeys), true);
}
