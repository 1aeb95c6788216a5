// From the ONNX file's outputs to an answer, by the rule that `predict` follows. A test holds the two together.
const MOST_ADDED = 5;
const SMALLEST = 1e-45; // float32 rounds a smaller probability to 0

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const largest = (values) => values.reduce((one, other) => Math.max(one, other));

function softmax(scores) {
  const top = largest(scores);
  const weights = scores.map((score) => Math.exp(score - top));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

function pooledScores(predictions, rules) {
  const pool = rules.poolPhotos === "max" ? largest : mean;
  const logs = (place) => predictions.map(({ probabilities }) => Math.log(Math.max(probabilities[place], SMALLEST)));
  return rules.classes.map((_, place) => (rules.logPrior[place] === null ? -Infinity : pool(logs(place))));
}

/** The lowest rank that all these classes share. */
function sharedRank(labels, taxonomy) {
  if (labels.length === 1) return ["species", labels[0]];
  for (const [rank, names] of taxonomy) {
    const shared = new Set(labels.map((label) => (Object.hasOwn(names, label) ? names[label] : "")));
    if (shared.size === 1 && !shared.has("")) return [rank, ...shared];
  }
  return [null, null];
}

/** How many classes, in this order, it takes for their probabilities to add up to `coverage`. */
function enoughFor(coverage, order, probabilities) {
  let [count, total] = [0, 0];
  while (count < order.length && total < coverage) total += probabilities[order[count++]];
  return count;
}

/** The pooled probabilities, the candidates with the best first, and the status that these alone would give. */
function weigh(predictions, rules) {
  const scores = pooledScores(predictions, rules);
  const chances = softmax(scores);
  const even = softmax(scores.map((score, place) => score - (rules.logPrior[place] ?? 0)));
  const best = chances.indexOf(largest(chances));
  const order = [...even.keys()].sort((one, other) => even[other] - even[one]);

  let length = even.filter((chance) => chance >= rules.floor && chance > 0).length;
  const alone = order[0] === best && length === 1 && even[best] >= 0.5;
  if (!alone) {
    const enough = enoughFor(rules.coverage, order, even);
    length = Math.max(length, rules.supported ? Math.min(enough, MOST_ADDED) : enough);
  }
  const strangeness = rules.knowsUnknown ? mean(predictions.map((prediction) => prediction.strangeness)) : null;
  const doubted = strangeness > rules.okUpTo; // it may be a species that the model never learned
  const status = strangeness > 1 ? "unknown" : alone && !doubted ? "ok" : "unsure";
  return { chances, best, listed: order.slice(0, length), strangeness, doubted, status };
}

/** One answer from the `probabilities` and `strangeness` of each photo of a plant. */
export function verdict(predictions, rules) {
  const { chances, best, listed, strangeness, doubted, ...pooled } = weigh(predictions, rules);
  // A photo that is clearly something else on its own must not be outvoted.
  const each = predictions.map((prediction) => weigh([prediction], rules));
  const rivals = each.filter((own) => own.status === "ok" && own.best !== best).map((own) => own.best);
  const status = rivals.length && pooled.status === "ok" ? "unsure" : pooled.status;

  const places = [...new Set([best, ...listed, ...rivals])];
  const candidates = places.map((place) => ({ label: rules.classes[place], probability: chances[place] }));
  const labels = candidates.map((candidate) => candidate.label);
  const noneIsSure = status === "unknown" || (doubted && labels.length === 1);
  const [sure_rank, sure_name] = noneIsSure ? [null, null] : sharedRank(labels, rules.taxonomy);
  return { status, ...candidates[0], candidates, strangeness, sure_rank, sure_name };
}
