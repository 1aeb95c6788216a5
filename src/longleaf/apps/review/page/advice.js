// How good the model is by the spot checks, and whether to go on.
import { counted } from "./words.js";

const GOOD = 0.9;
const VERY_GOOD = 0.95;
const POOR = 0.8;
const ENOUGH_TO_COMPARE = 60;
const SMALL_GAIN = 0.02;
const FEWEST_GAINED = 3; // spot checks: fewer may be luck
const FEW_LEFT = 36;
const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`; // no sample can show 100%

export function score(estimate) {
  if (!estimate) return "Not known yet. Spot checks of photos drawn at random will tell, as you go on.";
  const { accuracy, gives } = estimate;
  const [low, high] = estimate.interval.map(percent);
  const checks = `${counted(estimate.photos, "photo")} drawn at random`;
  if (accuracy === 1) return `It gives ${gives} for all ${checks}, and so for at least ${low} of this pile.`;
  return `It gives ${gives} for about ${percent(accuracy)} of this pile (${low} to ${high}), by ${checks}.`;
}

/** From what is left, the level of the curve, and its slope. */
export function advice({ estimate, open, waiting, named }) {
  const left = open + waiting;
  if (!left) return "Finish: no photo is left to ask about.";
  if (!estimate) return "";
  const { accuracy, interval, photos, curve } = estimate;
  const photosLeft = `${counted(left, "photo")} left`;
  const wrong = (share) => `${Math.round((1 - share) * left).toLocaleString("en")} of the ${photosLeft}`;
  const gain = accuracy - curve.at(-2)[1];
  if (interval[0] >= GOOD) return `Finish: at worst it would get about ${wrong(interval[0])} wrong.`;
  if (left <= FEW_LEFT) return `Go on to the end, with only ${photosLeft}.`;
  if (accuracy >= VERY_GOOD) return `You could finish. At worst it would get about ${wrong(interval[0])} wrong.`;
  if (gain > SMALL_GAIN && Math.round(gain * photos) >= FEWEST_GAINED) {
    const hoped = Math.max(1, Math.round(100 * Math.min(gain, (1 - accuracy) / 2)));
    const more = left > named ? ` Deciding as many again may add ${counted(hoped, "point")}.` : "";
    return `Go on: it is still rising, and would get about ${wrong(accuracy)} wrong.${more}`;
  }
  if (photos < ENOUGH_TO_COMPARE) return "Go on: it takes more spot checks to tell whether it is still rising.";
  const better = accuracy < POOR ? " Look for mistakes under Named, or train with a better recipe." : "";
  return `Finish: it has stopped rising. It would get about ${wrong(accuracy)} wrong.${better}`;
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

/** The accuracy against the number of photos decided, with its interval at the last point. */
export function drawCurve(svg, estimate) {
  svg.toggleAttribute("hidden", !estimate);
  if (!estimate) return;
  const { curve, interval } = estimate;
  const lowest = Math.min(0.5, interval[0], ...curve.map(([, share]) => share));
  const [last] = curve.at(-1);
  const x = (count) => (250 * count) / last - 10;
  const y = (share) => 18 + (62 * (1 - share)) / (1 - lowest);
  const text = (share) => (share === 1 ? "all" : percent(share));
  svg.ariaLabel = curve.map(([count, share]) => `${text(share)} right with ${counted(count, "photo")}`).join(", ");
  svg.replaceChildren(
    shape("path", { class: "axis", d: "M0 86H280" }),
    shape("path", { class: "interval", d: `M240 ${y(interval[0])}V${y(interval[1])}` }),
    shape("polyline", { points: curve.map(([count, share]) => `${x(count)},${y(share)}`).join(" ") }),
    ...curve.flatMap(([count, share]) => [
      shape("circle", { cx: x(count), cy: y(share), r: 4 }),
      shape("text", count < last ? { x: x(count), y: y(share) - 7 } : { x: 263, y: y(share) + 4 }, text(share)),
      shape("text", { x: x(count), y: 101 }, count === last ? counted(count, "photo") : count),
    ]),
  );
}
