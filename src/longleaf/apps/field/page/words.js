// What a card says.
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const listed = (texts, type = "conjunction") => new Intl.ListFormat("en-GB", { type }).format(texts);

export function photosInWords({ entries }) {
  const numbers = entries.map((entry) => String(entry.number));
  return `${numbers.length > 1 ? "Photos" : "Photo"} ${listed(numbers)}`;
}

export function percent(share) {
  return share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

const sayings = (kind, status, title, advice = "") => ({ kind, status, title, advice });

export function inWords({ answer, failure, name, names, doubts }) {
  if (names.length > 1) return sayings("disputed", "Unsure", listed(names, "disjunction"));
  if (name && !answer?.label) return sayings("named", "Named by you", name);
  if (name === answer?.label && name) return sayings("named", "Confirmed by you", name);
  if (name) return sayings("named", "Corrected by you", name, `The model's guess was ${answer.label}.`);
  if (failure) return sayings("failed", "No answer yet", "", `${failure.reason} The photo is saved.`);
  if (!answer) return sayings("waiting", "Saved. Looking…", "");
  if (answer.status === "unreadable") return sayings("failed", "Unreadable", "", answer.problem);
  if (answer.status === "ok") return sayings("ok", "One clear answer", answer.label);
  if (answer.status === "unknown") {
    const advice = `It is unlike the photos that the model learned from. Don't rely on its guess, ${answer.label}.`;
    return sayings("unknown", "Unknown", "Not something this model knows", advice);
  }
  if (doubts.length) return sayings("unsure", "Unsure", `Perhaps ${answer.label}`);
  if (answer.candidates.length === 1) {
    const advice = "It may also be something that the model never learned.";
    return sayings("unsure", "Unsure", `Perhaps ${answer.label}`, advice);
  }
  const advice = "Another photo of the same plant may settle it.";
  if (answer.sure_name) return sayings("unsure", "Species unsure", `${answer.sure_name} (${answer.sure_rank})`, advice);
  return sayings("unsure", "Unsure", `Perhaps ${answer.label}`, advice);
}

export function placeInWords({ latitude, longitude, accuracy }) {
  return `${latitude.toFixed(5)}, ${longitude.toFixed(5)} (±${Math.round(accuracy)} m)`;
}
