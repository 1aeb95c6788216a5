// The view of all that is decided, from earlier sittings too. From it one renames a class, or looks through its photos.
import { browse, decide, nextScreen } from "./deciding.js";
import * as grid from "./grid.js";
import { grades, labelOf, listsNames, namesOf, NO_NAMES } from "./labels.js";
import { askNewName } from "./naming.js";
import { emptied } from "./outbox.js";
import { thumbnail } from "./pictures.js";
import { progress, say } from "./progress.js";
import { ask, askUntilAnswered, settings } from "./server.js";
import { appeared } from "./shared/haste.js";
import { called, counted } from "./words.js";

const SHOWN = 4;
const MOST_MISTAKES = 24;
const MOST_UNREADABLE = 200;
const dialog = document.querySelector("#named");
const list = dialog.querySelector("#groups");

export async function openNamed() {
  if (!dialog.open) dialog.showModal();
  await emptied();
  const { photos, unreadable } = await askUntilAnswered("decided");
  const doubts = ask("mistakes").catch(() => []); // which takes a fit, so the list does not wait for it
  const look = async (title, some) => {
    const suggested = await doubts;
    dialog.close();
    browse(title, doubtedFirst(some, suggested));
  };

  const mistakes = document.querySelector("#mistakes");
  mistakes.hidden = settings.is_blind;
  Object.assign(mistakes, { disabled: true, textContent: "Looking for mistakes…" });
  list.replaceChildren(...groupsOf(photos).map((group) => row(group, look)));
  appeared(list);
  showUnreadable(unreadable);
  say("#nothing", photos.length ? "" : "Nothing is decided yet.");
  const doubted = doubtedFirst(photos, await doubts).filter((photo) => photo.suggested);
  mistakes.disabled = !doubted.length;
  mistakes.textContent = doubted.length ? "See the likeliest mistakes" : "The model doubts none of them";
  mistakes.onclick = () => look("The likeliest mistakes", doubted.slice(0, MOST_MISTAKES));
}

/** `suggested` has another label for some ids, the surest first. */
function doubtedFirst(photos, suggested) {
  const ranks = new Map(suggested.map(([id, label], rank) => [id, { rank, suggested: label }]));
  const ranked = photos.map((photo) => ({ ...photo, rank: suggested.length, ...ranks.get(photo.id) }));
  return ranked.sort((one, other) => one.rank - other.rank);
}

/** Each has a `title` and `photos`, and a `name` if it can be renamed. */
function groupsOf(photos) {
  const byName = new Map(settings.order.map((grade) => [grade, []]));
  for (const photo of photos) {
    for (const name of namesOf(photo.label)) byName.set(name, byName.get(name) ?? []).get(name).push(photo);
  }
  const names = [...byName.keys()];
  if (!grades) names.sort(new Intl.Collator("en", { numeric: true }).compare);
  else if (!settings.order.length) names.sort((one, other) => one - other);
  return [
    ...names.map((name) => ({ name, title: grades ? called(name) : name, photos: byName.get(name) })),
    { title: "None of these", photos: photos.filter(({ label }) => listsNames && label === NO_NAMES) },
    { title: "Skipped", photos: photos.filter(({ saved }) => saved.aside === "skipped") },
    { title: "Unusable", photos: photos.filter(({ saved }) => saved.aside === "unusable") },
  ].filter((group) => group.photos.length);
}

function row({ name, title, photos }, look) {
  const item = document.querySelector("#group").content.firstElementChild.cloneNode(true);
  const [show, change] = item.querySelectorAll("button");
  item.querySelector("strong").textContent = title;
  item.querySelector("small").textContent = counted(photos.length, "photo");
  item.querySelector("div").append(...photos.slice(0, SHOWN).map(({ id }) => thumbnail(id)));
  show.onclick = () => look(title, photos);
  change.hidden = !name;
  change.onclick = () => askNewName(name, photos, (other) => rename(photos, name, other));
  return item;
}

async function rename(photos, name, other) {
  const renamed = (photo) => labelOf(namesOf(photo.label).map((one) => (one === name ? other : one)));
  decide(photos, (photo) => ({ label: renamed(photo), exact: true }), `renaming ${name} to ${other}`);
  await emptied();
  const kept = settings.of_run.includes(name) && Object.hasOwn(progress.classes, name) && !grades;
  const ofRun = kept ? `The run keeps its own spelling of ${name}. To change that, give update --rename.` : "";
  say("#renamed", document.querySelector("#message").textContent || ofRun || `${name} is now ${other}.`);
  nextScreen({}); // whose proposals have the new name
  openNamed();
}

function showUnreadable(files) {
  const details = document.querySelector("#unreadable");
  const lines = files.slice(0, MOST_UNREADABLE).map(([path, problem]) => `${path}: ${problem}`);
  if (files.length > MOST_UNREADABLE) lines.push(`and ${files.length - MOST_UNREADABLE} more`);
  details.hidden = !files.length;
  say("#unreadable summary", `${counted(files.length, "file")} could not be read`);
  say("#unreadable p", lines.join("\n"));
}

dialog.onclose = () => say("#renamed", "");
