// What the page says of counts and scores.
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const ENOUGH_TO_COMPARE = 60;
const SMALL_GAIN = 0.02;
const FEW_PHOTOS = 5;

export function tally({ named, classes, open, waiting, skipped, unusable, unreadable }) {
  const rest = { "to go": open, "still being read": waiting, skipped, unusable, unreadable };
  const parts = Object.entries(rest).filter(([, count]) => count);
  const species = Object.keys(classes).length;
  return [`${named.toLocaleString("en")} named`, `${species} species`]
    .concat(parts.map(([what, count]) => `${count.toLocaleString("en")} ${what}`))
    .join(" · ");
}

export function score(estimate) {
  if (!estimate) return "Not known yet. Spot checks of photos drawn at random will tell, as you go on.";
  const [low, high] = estimate.interval.map(percent);
  const basis = `by ${counted(estimate.photos, "photo")} drawn at random`;
  return `It names about ${percent(estimate.accuracy)} of this pile rightly (${low} to ${high}), ${basis}.`;
}

export function advice(estimate) {
  if (!estimate) return "";
  const before = `With half of your names it was ${percent(estimate.with_half)}.`;
  if (estimate.accuracy - estimate.with_half > SMALL_GAIN) return `${before} More names still help.`;
  if (estimate.photos < ENOUGH_TO_COMPARE) return `${before} It takes more spot checks to tell whether to stop.`;
  return `${before} More names now add little to that figure, so this is a fair time to finish.`;
}

export function rare(classes) {
  const names = Object.keys(classes).filter((name) => classes[name] < FEW_PHOTOS);
  const more = names.length > 4 ? ` and ${names.length - 4} more` : "";
  return names.length ? `Weak, with under ${FEW_PHOTOS} photos: ${names.slice(0, 4).join(", ")}${more}.` : "";
}

// A heading and a hint.
export function introduction({ kind, photos }) {
  const proposals = [...new Set(photos.map((photo) => photo.proposed || "Something new"))];
  const others = proposals.length > 1 ? `, and ${proposals.length - 1} more species` : "";
  return {
    cluster: ["These look alike. What are they?", "If they are of several species, mark those of one and name them."],
    doubtful: [`${proposals[0]}${others}?`, "Correct the wrong names, and then confirm the rest."],
    "spot check": ["Spot check", "These were drawn at random to measure the model, so check each name."],
    skipped: ["Skipped before", "Name them now, or skip them again."],
    waiting: ["Reading photos…", "The first will be here in a moment."],
    done: ["No photo is left to ask about", "Finish shows what to run next."],
  }[kind];
}
