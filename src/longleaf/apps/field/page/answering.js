// Works through the plants that lack an answer. An engine turns a plant's photos into the answers of the HTTP API.
import { signedBy, toSignAgain } from "./field-names.js";
import { KINDS } from "./kinds.js";
import * as notebook from "./notebook.js";
import { tell, whyNotStored, withdraw } from "./notices.js";
import { recall, remember, settings } from "./settings.js";
import { photoOf } from "./store.js";

const MOST_STARTS = 3;
const LEAST_KEPT = 0.01; // a model may know thousands of names
let engine;
let busy = false;
const unsigned = new Set(); // the plants that the engine failed to sign again

const nextWaiting = () => notebook.plantsOf(settings.kind).find((plant) => !plant.answer && !plant.failure);
const nextToSign = () => toSignAgain(notebook.plants()).find((plant) => plant.answer && !unsigned.has(plant.number));

export function answerWith(chosenEngine) {
  engine = chosenEngine;
  notebook.onChange(work);
  addEventListener("online", () => retry());
  retry();
}

/** Asks again for this plant, and for all others whose failure may have passed. */
export function retry(plant) {
  unsigned.clear();
  return notebook.askAgain(notebook.plants().filter((one) => one.failure?.passing || one.number === plant?.number));
}

async function work() {
  if (busy) return;
  busy = true;
  try {
    for (let plant; (plant = nextWaiting() ?? nextToSign()); ) await (plant.answer ? sign(plant) : answer(plant));
    withdraw("answer");
  } catch (error) {
    tell("answer", `An answer was not saved. ${whyNotStored(error)}`, { "Try again": work });
  } finally {
    busy = false;
  }
}

async function answer(plant) {
  let answers;
  try {
    answers = await ask(plant);
  } catch (error) {
    const failure = { reason: error.message, passing: Boolean(error.passing) };
    return notebook.record(plant, Array(plant.entries.length).fill({ failure }));
  }
  const pictures = new Map();
  const outcomes = answers.map(({ picture, heat_map, file, probabilities, signature, rival, ...answer }, place) => {
    if (picture) pictures.set(plant.entries[place].number, { picture, heatMap: heat_map });
    const label = answer.candidates?.[0]?.label; // the API has none for a list of no names
    const likely = Object.entries(probabilities ?? {}).filter(([, probability]) => probability >= LEAST_KEPT);
    const kept = probabilities && { probabilities: Object.fromEntries(likely) };
    const names = label ? KINDS[settings.kind].namesIn(label) : [];
    const unreliable = names.filter((name) => settings.unreliable.includes(name));
    const signed = signedBy({ signature, rival });
    return { answer: { model: settings.model, ...answer, label, ...kept, unreliable }, signed, failure: null };
  });
  await notebook.record(plant, outcomes, pictures);
}

/** The plant keeps the answer that it has. */
async function sign(plant) {
  const answers = await ask(plant).catch(() => null);
  if (answers) await notebook.record(plant, answers.map((one) => ({ signed: signedBy(one) })));
  else unsigned.add(plant.number);
}

async function ask(plant) {
  await engine.ready();
  // A photo that makes the phone close the page must not do so at every start.
  const last = recall("started", {});
  const starts = last.plant === plant.number ? last.starts + 1 : 1;
  remember("started", { plant: plant.number, starts });
  try {
    if (starts > MOST_STARTS) throw new Error("The page keeps closing on this photo. It may be too large.");
    const photos = await Promise.all(plant.entries.map(photoOf));
    return await engine.answer(photos);
  } finally {
    remember("started", {});
  }
}
