// What a card says. Its `look` is the class that colours it.
import { KINDS } from "./kinds.js";
import { listed } from "./words.js";

const TEACHES = "The model lacks this species, so photos that are like it now get your name.";
const saying = (look, status, title, advice) => ({ look, status, title, advice });

/** The person's labels, or else the model's unless the plant is unknown to it. */
export function labelInWords({ kind, answer, names }) {
  const labels = names.length ? names : answer?.label && answer.status !== "unknown" ? [answer.label] : [];
  return listed(labels.map(KINDS[kind].said), "disjunction");
}

function fromFieldName({ label, candidates: [, guess], recognisedFrom }) {
  const reason = `It is like the ${recognisedFrom > 1 ? `${recognisedFrom} photos` : "photo"} that you gave this name.`;
  const advice = `${reason} The model ${guess ? `takes it for ${guess.label}` : "does not know it"}.`;
  return saying("unsure", "From your names", `Perhaps ${label}`, advice);
}

/** `hidesLabel` if the title does not show the label that the model gave. */
export function inWords(plant) {
  const { kind, answer, failure, name, names, doubts } = plant;
  const { said, sayings, verb } = KINDS[kind];
  if (plant.deleted) return saying("deleted", "Deleted", labelInWords(plant));
  if (names.length > 1) return saying("disputed", "Unsure", labelInWords(plant));
  if (plant.teaches) return saying("named", "Named by you", name, TEACHES);
  if (name && !answer?.label) return saying("named", `${verb}d by you`, said(name));
  if (name && name === answer.label) return saying("named", "Confirmed by you", said(name));
  if (name) return saying("named", "Corrected by you", said(name), `The model's guess was ${said(answer.label)}.`);
  if (failure) return saying("failed", "No answer yet", "", `${failure.reason} The photo is saved.`);
  if (!answer) return saying("waiting", "Saved. Looking…");
  if (answer.status === "unreadable") return saying("failed", "Unreadable", "", answer.problem);
  if (answer.status === "unknown") {
    const guess = said(answer.label);
    const advice = `It is unlike the photos that the model learned from. Don't rely on its guess, ${guess}.`;
    return saying("unknown", "Unknown", "Not something this model knows", advice);
  }
  if (answer.recognisedFrom) return fromFieldName(answer);
  if (doubts.length) return saying("unsure", "Unsure", `Perhaps ${said(answer.label)}`);
  const words = { look: answer.status, status: "Unsure", ...sayings(answer) };
  return words.look === "ok" && answer.unreliable?.length ? { ...words, look: "unsure", status: "Check it" } : words;
}
