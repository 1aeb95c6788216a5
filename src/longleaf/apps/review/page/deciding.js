// Making, undoing and redoing decisions, and going on to the next screen once they are saved.
import * as grid from "./grid.js";
import { keptList } from "./kept.js";
import * as outbox from "./outbox.js";
import { say, showProgress } from "./progress.js";
import { askUntilAnswered } from "./server.js";
import { counted } from "./words.js";

const MOST_UNDONE = 100;
const BROWSED_A_SCREEN = 24;
const history = keptList("history");
const undone = keptList("undone");
let turn = 0; // an undo overrules a screen that is still on its way
let toBrowse = []; // screens

/**
 * `choiceFor` gives a `label` or an `aside`. `offered` says that its names came from the page, so must be in use, and
 * `exact` that their spelling is meant. `what` tells of a step that no screen shows.
 */
export function decide(photos, choiceFor, what = "") {
  if (!photos.length) return;
  const changes = photos.map((photo) => {
    const { label = "", aside = "", ...how } = choiceFor(photo);
    delete photo.ticked;
    return { id: photo.id, old: grid.decisionOf(photo), new: { label, aside }, ...how };
  });
  undone.items.length = 0;
  grid.forgetTickSteps();
  take({ screen: grid.snapshot(), changes, what });
}

function take(step) {
  history.items.push(step);
  history.items.splice(0, history.items.length - MOST_UNDONE);
  [history, undone].forEach((list) => list.keep());
  for (const photo of grid.screen.photos) photo.done ||= step.changes.some(({ id }) => id === photo.id);
  outbox.add(step.changes);
  grid.moveOn();
  save();
}

function showAtOnce(screen) {
  turn += 1;
  grid.show(structuredClone(screen));
}

export function undo() {
  say("#message", "");
  if (grid.undoTick()) return;
  const last = history.items.pop();
  if (!last) return say("#message", "There is nothing to undo.");
  undone.items.push(last);
  [history, undone].forEach((list) => list.keep());
  outbox.add(last.changes.map(({ id, exact, ...change }) => ({ id, exact, old: change.new, new: change.old })));
  showAtOnce(last.screen);
  save();
  if (last.what) say("#message", `Undone: ${last.what}.`);
}

export function redo() {
  const step = undone.items.pop();
  if (!step) return say("#message", "There is nothing to redo.");
  showAtOnce(step.screen);
  take(step);
  if (step.what) say("#message", `Redone: ${step.what}.`);
}

/** Show photos that are decided, some at a time, so that the person can change them. */
export function browse(title, photos) {
  toBrowse = [];
  for (let first = 0; first < photos.length; first += BROWSED_A_SCREEN) {
    const some = photos.slice(first, first + BROWSED_A_SCREEN).map((photo) => ({ ...photo, done: true }));
    const range = some.length < photos.length ? `: ${first + 1} to ${first + some.length} of ${photos.length}` : "";
    toBrowse.push({ kind: "named", title: title + range, photos: some });
  }
  browseOn();
}

export function browseOn() {
  say("#message", "");
  if (toBrowse.length) showAtOnce(toBrowse.shift());
  else nextScreen();
}

export function save() {
  say("#message", "");
  grid.redraw();
  return outbox.unsaved().length ? outbox.send(settled) : nextScreen();
}

function settled(changes, { reply, refusal }) {
  const photos = grid.screen.photos.filter((shown) => changes.some(({ id }) => id === shown.id));
  for (const photo of photos) {
    photo.saved = reply?.saved[photo.id] ?? photo.saved;
    if (refusal || reply.outdated.includes(photo.id)) {
      photo.done = Boolean(photo.saved.label) || grid.screen.kind === "named";
      photo.proposed = ""; // it was rejected or is out of use, so the next Confirm must not store it
    } else if (reply.overtaken.includes(photo.id)) {
      photo.done = true;
    }
  }
  if (refusal) say("#message", `Not saved. ${refusal.message}`);
  else showProgress(reply.progress);
  // The person will try again, and would else decide the next photo.
  if (refusal && !outbox.unsaved().length && !document.querySelector("#naming[open]")) grid.returnTo(photos[0]);
  if (reply?.overtaken.length) {
    say("#message", `${counted(reply.overtaken.length, "photo")} had been decided elsewhere, and that stands.`);
  }
  if (reply?.outdated.length) {
    say("#message", `${counted(reply.outdated.length, "photo")} not saved: that name is no longer in the file.`);
  }
  grid.redraw();
  if (!outbox.unsaved().length && !grid.open().length && grid.screen.kind !== "named") nextScreen();
}

export async function nextScreen(query) {
  const { kind, photos } = grid.screen;
  query ??= kind === "skipped" ? { skipped: true, after: photos.at(-1).id } : {};
  const ownTurn = ++turn;
  toBrowse = [];
  grid.setBusy();
  const { progress, ...screen } = await askUntilAnswered("screen", query).catch(() => askUntilAnswered("screen"));
  if (ownTurn !== turn) return;
  if (screen.kind === "skipped" && !screen.photos.length) return nextScreen({});
  showProgress(progress);
  grid.show(screen);
  if (screen.kind === "waiting") setTimeout(() => ownTurn === turn && nextScreen(), 500);
  if (screen.kind === "done" && kind !== "done" && !document.querySelector("dialog[open]:not(#enlarged)")) {
    document.querySelector("#finish").showModal();
  }
}
