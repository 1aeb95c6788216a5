// Recognising a species that the person has named, and the model lacks. `signatures.py` explains the rule.
// Nothing is stored but each photo's signature, so what is recognised always follows the notebook as it stands.
import { mean, placeOfLargest } from "./numbers.js";
import { settings } from "./settings.js";
import { nameKey } from "./shared/search.js";

let centres = new Map(); // by the model and the photos that make them, since a long notebook has much to compare

function dot(one, other) {
  let total = 0;
  for (let place = 0; place < one.length; place++) total += one[place] * other[place];
  return total;
}

/** An entry's `signed`, from an engine's answer. An unreadable photo has no signature. */
export function signedBy({ signature, rival }) {
  const values = signature && Int8Array.from(signature);
  return { model: settings.model, signature: values?.buffer, length: values && Math.sqrt(dot(values, values)), rival };
}

const isCurrent = (entry) => entry.signed?.model === settings.model;
const signedIn = (plant) => plant.entries.filter((entry) => isCurrent(entry) && entry.signed.length);
const valuesOf = (entry) => new Int8Array(entry.signed.signature);

/** The plants whose name the model lacks. */
function withFieldNames(plants) {
  if (!settings.signs) return [];
  const known = new Set(settings.classes.map(nameKey));
  return plants.filter(({ kind, name }) => kind === settings.kind && name && !known.has(nameKey(name)));
}

/** Those that only an earlier model has seen, whose signatures mean nothing to this one. */
export const toSignAgain = (plants) => withFieldNames(plants).filter((plant) => !plant.entries.every(isCurrent));

/** Gives a function from an entry to its cosine with the mean of these. */
function centreOf(entries) {
  const [total, cosines] = [new Float32Array(valuesOf(entries[0]).length), new Map()];
  for (const entry of entries) valuesOf(entry).forEach((value, place) => (total[place] += value / entry.signed.length));
  const length = Math.sqrt(dot(total, total));
  return (entry) => {
    const { number, signed } = entry;
    if (!cosines.has(number)) cosines.set(number, dot(total, valuesOf(entry)) / (length * signed.length));
    return cosines.get(number);
  };
}

/** Names that the model knows take part too, or a field name would win wherever the soil and the light are the same. */
function examplesIn(plants, isNew) {
  const named = new Map();
  for (const plant of plants.filter((one) => one.name && signedIn(one).length)) {
    const key = nameKey(plant.name);
    if (!named.has(key)) named.set(key, { name: plant.name, isNew: isNew.has(plant), entries: [] });
    named.get(key).entries.push(...signedIn(plant));
  }
  const earlier = centres;
  centres = new Map();
  return [...named.values()].map(({ entries, ...example }) => {
    const key = `${settings.model} ${entries.map((entry) => entry.number)}`;
    centres.set(key, earlier.get(key) ?? centreOf(entries));
    return { ...example, count: entries.length, cosine: centres.get(key) };
  });
}

/** Nobody has measured how often such an answer is right, so it has no probability and is never `ok`. */
function answeredAs({ name, count }, plant) {
  const { model, status, candidates, strangeness } = plant.answer;
  const others = status === "unknown" ? [] : candidates.map(({ label }) => ({ label }));
  const answer = { model, status: "unsure", label: name, candidates: [{ label: name }, ...others], strangeness };
  answer.recognisedFrom = count;
  const entries = plant.entries.map((entry) => (entry.answer?.label ? { ...entry, answer } : entry));
  return { ...plant, answer, entries };
}

/** The same plants. One with a field name `teaches`, and one that is most like those gets that name as its answer. */
export function recognised(plants) {
  const isNew = new Set(withFieldNames(plants));
  if (!isNew.size) return plants;
  const examples = examplesIn(plants, isNew);
  return plants.map((plant) => {
    const signed = signedIn(plant);
    if (isNew.has(plant)) return { ...plant, teaches: true };
    if (plant.names.length || !plant.answer?.label || !signed.length) return plant;
    const cosineWith = ({ cosine }) => mean(signed.map(cosine));
    const rival = mean(signed.map((entry) => entry.signed.rival));
    if (!examples.some((example) => example.isNew && cosineWith(example) > rival)) return plant;
    const best = examples[placeOfLargest(examples.map(cosineWith))];
    return best.isNew ? answeredAs(best, plant) : plant;
  });
}
