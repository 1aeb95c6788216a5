// The keys and the buttons.
import { decide, nextScreen, save, undo } from "./deciding.js";
import * as grid from "./grid.js";
import { askName } from "./naming.js";
import { enlarged } from "./pictures.js";
import { progress, say, showProgress } from "./progress.js";
import { ask } from "./server.js";

const name = (photos) => askName(photos, (label) => decide(photos, () => ({ label })));
const onceSeen = (action) => () => grid.isBusy() || action();

function confirm() {
  const proposed = grid.markedOrOpen().filter((photo) => photo.proposed);
  if (proposed.length) decide(proposed, (photo) => ({ label: photo.proposed }));
  else name(grid.markedOrOpen());
}

function settleVanished(restoring) {
  if (!progress.vanished) return;
  ask("vanished", { restoring }, {}).then(showProgress, (error) => say("#message", error.message));
}

const actions = {
  confirm: onceSeen(confirm),
  name: onceSeen(() => name(grid.markedOrCurrent())),
  skip: onceSeen(() => decide(grid.markedOrCurrent(), () => ({ aside: "skipped" }))),
  unusable: onceSeen(() => decide(grid.markedOrCurrent(), () => ({ aside: "unusable" }))),
  markAll: grid.markAll,
  enlarge: () => (enlarged.open ? enlarged.close() : grid.enlargeCurrent()),
  undo,
  finish: () => document.querySelector("#finish").showModal(),
  showSkipped: () => nextScreen({ skipped: true }),
  restore: () => settleVanished(true),
  leaveOut: () => settleVanished(false),
};
const keys = {
  enter: actions.confirm,
  " ": grid.toggleMark,
  n: actions.name,
  a: actions.markAll,
  s: actions.skip,
  u: actions.unusable,
  e: actions.enlarge,
  z: actions.undo,
  f: actions.finish,
  r: actions.restore,
  arrowleft: () => grid.move(-1, 0),
  arrowright: () => grid.move(1, 0),
  arrowup: () => grid.move(0, -1),
  arrowdown: () => grid.move(0, 1),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isArrow = key.startsWith("arrow");
  if (!keys[key] || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (document.querySelector("dialog[open]") && !(enlarged.open && (isArrow || key === "e"))) return;
  if (["enter", " "].includes(key) && event.target.closest("button")) return;
  event.preventDefault();
  if (isArrow || !event.repeat) keys[key]();
});

for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = () => {
    grid.focus();
    actions[button.dataset.action]();
  };
}
enlarged.onclose = grid.focus;

// Embedding and the estimate go on between decisions, and another tab or program may change the file.
setInterval(() => document.hidden || ask("progress").then(showProgress, () => {}), 2000);
save();
