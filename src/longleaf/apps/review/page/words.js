// What the page says.
import { grades, inWords, listsNames } from "./labels.js";
import { settings } from "./server.js";

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const FEW_PHOTOS = 5;
const MOST_GRADES = 12;
const noun = grades ? "grade" : "name";
const verb = grades ? "Grade" : "Name";
export const unlabelled = `No ${noun} yet`;
export const nameAction = (marked) => (grades ? "Type" : listsNames ? "Other name" : `Name ${marked || "one"}`);

const asking = (photos) => (grades ? "Type a grade" : listsNames ? "Type a name" : `Name ${photos}`);
export const called = (label) => (grades ? `grade ${label}` : inWords(label));

export function mainAction(ticked, proposed, nameless) {
  return ticked ? `Save ${ticked}` : proposed ? `Confirm ${proposed}` : nameless ? asking(nameless) : "Next";
}

export function tally({ named, classes, open, waiting, skipped, unusable, unreadable }) {
  const rest = { "to go": open, "still being read": waiting, skipped, unusable, unreadable };
  const parts = Object.entries(rest).filter(([, count]) => count);
  const count = Object.keys(classes).length;
  return [`${named.toLocaleString("en")} ${verb.toLowerCase()}d`]
    .concat(grades ? [] : listsNames ? counted(count, "name") : `${count} species`)
    .concat(parts.map(([what, count]) => `${count.toLocaleString("en")} ${what}`))
    .join(" · ");
}

export function rare(classes) {
  if (grades && Object.keys(classes).length > MOST_GRADES) return "";
  const names = Object.keys(classes).filter((name) => classes[name] < FEW_PHOTOS);
  const more = names.length > 4 ? ` and ${names.length - 4} more` : "";
  return names.length ? `Weak, with under ${FEW_PHOTOS} photos: ${names.slice(0, 4).map(called).join(", ")}${more}.` : "";
}

export function next({ can_be_learned, open, skipped, waiting }) {
  const stop = "Stop the review with Ctrl-C in its terminal.";
  if (settings.is_blind) {
    const left = open + skipped + waiting;
    const unfinished = `Still unchecked: ${counted(left, "photo")}. Leaving out the hard ones would bend the estimate.`;
    return `${left ? unfinished : ""} ${stop} Then run your estimate command again, with this file as --checks.`;
  }
  if (!can_be_learned) return `There is nothing to learn from yet. A model needs photos with two different ${noun}s.`;
  return `${stop} Then make the model, and a spreadsheet of its answers:`;
}

const HOW_TO = grades
  ? "Press or type the grade of the framed photo, or mark several first."
  : listsNames
    ? "Tick all that the framed photo shows, and save. Or press None of these."
    : "Name the framed photo, or mark several first.";

function doubt(photos) {
  const proposals = [...new Set(photos.map((photo) => inWords(photo.proposed) || "Something new"))];
  if (grades || listsNames) return `Are these ${noun}s right?`;
  return `${proposals[0]}${proposals.length > 1 ? `, and ${proposals.length - 1} more species` : ""}?`;
}

// A heading and a hint.
export function introduction({ kind, photos, title }) {
  const correct = listsNames ? "Tick and untick names where they are wrong, and save" : `Correct the wrong ${noun}s`;
  return {
    first: [grades ? "Grade these" : "What does each show?", HOW_TO],
    cluster: ["These look alike. What are they?", "If they are of several species, mark those of one and name them."],
    strange: ["These are unlike the named photos", `Some may be of a new species. ${HOW_TO}`],
    doubtful: [doubt(photos), `${correct}. Then confirm the rest.`],
    "spot check": ["Spot check", `These were drawn at random to measure the model, so check each ${noun}.`],
    drawn: ["A blind check", `${HOW_TO} The model's answers are kept from you.`],
    named: [title, "Change any that is wrong, as you would on any screen."],
    skipped: ["Skipped before", `${verb} them now, or skip them again.`],
    waiting: ["Reading photos…", "The first will be here in a moment."],
    done: ["No photo is left to ask about", "Finish shows what to run next."],
  }[kind];
}
