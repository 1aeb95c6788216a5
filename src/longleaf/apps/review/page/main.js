// The keys and the buttons.
import { decide, nextScreen, save, undo } from "./deciding.js";
import * as grid from "./grid.js";
import { askName } from "./naming.js";
import { enlarged } from "./pictures.js";
import { progress, say, showProgress } from "./progress.js";
import { ask } from "./server.js";
import { ignoreHaste } from "./shared/haste.js";

const name = (photos) => askName(photos, (label, offered) => decide(photos, () => ({ label }), offered));
const onceSeen = (action) => () => grid.isBusy() || action();

function confirm() {
  const proposed = grid.confirmable();
  if (proposed.length) decide(proposed, (photo) => ({ label: photo.proposed }), true);
  else if (grid.markedOrNameless().length) name(grid.markedOrNameless());
  else grid.moveOn();
}

function setAside(aside) {
  if (grid.currentIsHidden()) grid.reveal();
  else decide(grid.markedOrCurrent(), () => ({ aside }));
}

function settleVanished(restoring) {
  if (!progress.vanished) return;
  const show = restoring ? showProgress : () => nextScreen(); // this one may show what was given up
  ask("vanished", { restoring }, {}).then(show, (error) => say("#message", error.message));
}

const actions = {
  confirm: onceSeen(confirm),
  name: onceSeen(() => name(grid.markedOrCurrent())),
  skip: onceSeen(() => setAside("skipped")),
  unusable: onceSeen(() => setAside("unusable")),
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

let typesAhead = false;
ignoreHaste(["s", "u", "z", "r"]);
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isArrow = key.startsWith("arrow");
  const inDialog = document.querySelector("dialog[open]");
  // If N came too early, the letters of the name that follows must not be taken for commands.
  typesAhead = grid.isBusy() && !inDialog && key.length === 1 && (key !== "z" || typesAhead);
  if (typesAhead) return grid.stayBusy();
  if (!keys[key] || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (inDialog && !(enlarged.open && (isArrow || key === "e"))) return;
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
enlarged.onclose = grid.reveal;
onscroll = onresize = grid.redraw;

// Embedding and the estimate go on between decisions, and another tab or program may change the file.
setInterval(() => document.hidden || ask("progress").then(showProgress, () => {}), 2000);
save();
