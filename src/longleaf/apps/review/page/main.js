// The keys and the buttons.
import { browseOn, decide, nextScreen, redo, save, undo } from "./deciding.js";
import * as grid from "./grid.js";
import { grades, listsNames } from "./labels.js";
import { openNamed } from "./named.js";
import { askName } from "./naming.js";
import { choiceOfKey, saveTicks, showPalette, tick } from "./palette.js";
import { enlarged, mendPictures } from "./pictures.js";
import { progress, say, showProgress } from "./progress.js";
import { ask } from "./server.js";
import { ignoreHaste } from "./shared/haste.js";

function onceSeen(action) {
  return (...given) => grid.isBusy() || action(...given);
}

/** For a press that acts on the marked photos, or else on the current one. If that is out of view it is only shown. */
function onPhotos(action) {
  return onceSeen((...given) => (grid.currentIsHidden() ? grid.reveal() : action(grid.markedOrCurrent(), ...given)));
}

/** For a press that leaves the screen, on which ticks would be lost. */
function onceSaved(action) {
  return () => (grid.ticked().length ? say("#message", "First save your ticks, or undo them.") : action());
}

function name(photos, typed = "") {
  const give = (label, offered) => decide(photos, () => ({ label, offered }));
  askName(photos, listsNames ? (name) => tick(photos, name, true) : give, typed);
}

function confirm() {
  const proposed = grid.confirmable();
  if (grid.ticked().length) saveTicks();
  else if (proposed.length) decide(proposed, (photo) => ({ label: photo.proposed, offered: true }));
  else if (grid.markedOrNameless().length) name(grid.markedOrNameless());
  else if (grid.screen.kind === "named") browseOn();
  else grid.moveOn();
}

const setAside = onPhotos((photos, aside) => decide(photos, () => ({ aside })));
const choose = onPhotos((photos, { name, label }) => (name ? tick(photos, name) : decide(photos, () => ({ label }))));

function pressDigit(digit) {
  if (choiceOfKey(digit)) choose(choiceOfKey(digit));
  else if (grades) onPhotos(name)(digit);
}

function settleVanished(restoring) {
  if (!progress.vanished) return;
  const show = restoring ? showProgress : () => nextScreen(); // this one may show what was given up
  ask("vanished", { restoring }, {}).then(show, (error) => say("#message", error.message));
}

const actions = {
  confirm: onceSeen(confirm),
  name: onceSeen(() => name(grid.markedOrCurrent())),
  skip: () => setAside("skipped"),
  unusable: () => setAside("unusable"),
  markAll: grid.markAll,
  enlarge: () => (enlarged.open ? enlarged.close() : grid.enlargeCurrent()),
  undo,
  redo: onceSaved(redo),
  named: onceSaved(openNamed),
  back: () => grid.screen.kind === "named" && onceSaved(nextScreen)(),
  finish: onceSaved(() => document.querySelector("#finish").showModal()),
  showSkipped: () => nextScreen({ skipped: true }),
  restore: () => settleVanished(true),
  leaveOut: onceSaved(() => settleVanished(false)),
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
  y: actions.redo,
  v: actions.named,
  escape: actions.back,
  f: actions.finish,
  r: actions.restore,
  arrowleft: () => grid.move(-1, 0),
  arrowright: () => grid.move(1, 0),
  arrowup: () => grid.move(0, -1),
  arrowdown: () => grid.move(0, 1),
};
for (const digit of "0123456789") keys[digit] = () => pressDigit(digit);

let typesAhead = false;
ignoreHaste(["s", "u", "z", "y", "r"]);
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isArrow = key.startsWith("arrow");
  const inDialog = document.querySelector("dialog[open]");
  // If N came too early, the letters of the name that follows must not be taken for commands.
  typesAhead = grid.isBusy() && !inDialog && key.length === 1 && (!"zy".includes(key) || typesAhead);
  if (typesAhead) return grid.stayBusy();
  if (!keys[key] || event.altKey || ((event.ctrlKey || event.metaKey) && !"zy".includes(key))) return;
  const onlyEnlarged = !document.querySelector("dialog[open]:not(#enlarged)");
  if (inDialog && !(onlyEnlarged && (isArrow || /^[e\d]$/.test(key)))) return;
  if (["enter", " "].includes(key) && event.target.closest("button")) return;
  event.preventDefault();
  if (isArrow || !event.repeat) keys[key === "z" && event.shiftKey ? "y" : key]();
});

for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = () => {
    grid.focus();
    actions[button.dataset.action]();
  };
}
grid.whenRedrawn(() =>
  showPalette((choice) => {
    grid.focus();
    choose(choice);
  }),
);
enlarged.onclose = () => {
  document.querySelector("footer").prepend(document.querySelector("#palette"));
  grid.reveal();
};
addEventListener("beforeunload", (event) => grid.ticked().length && event.preventDefault());
onscroll = onresize = grid.redraw;
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--footer", `${target.offsetHeight + 8}px`);
}).observe(document.querySelector("footer"));

// Embedding and the estimate go on between decisions, and another tab or program may change the file.
setInterval(() => document.hidden || ask("progress").then(showProgress).then(mendPictures, () => {}), 2000);
save();
