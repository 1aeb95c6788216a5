// Cover: each class's share of the photo. See `kinds.js` for what a kind gives. Only `serve` shows it.
import { percent } from "../words.js";

export const [plural, verb] = ["cover", null];
export const heatMap = "The colours are those of the card. Black is not measured.";
export const photosAgree = false;
export const said = (label) => `mostly ${label}`;
export const namesIn = (label) => [label];

export function cells({ status, label, cover = {}, unmeasured }) {
  const shares = Object.entries(cover).map(([name, share]) => [`cover_${name}`, share]);
  return { label: status === "unknown" ? null : label, ...Object.fromEntries(shares), unmeasured };
}

export function sayings({ status, label, unmeasured }) {
  const advice = unmeasured >= 0.5 ? `Not measured: ${percent(unmeasured / 100)} of the photo.` : "";
  return { ...(status === "ok" && { status: "Measured" }), title: said(label), advice };
}

export const lines = ({ candidates, colours }) => candidates.map((one) => ({ ...one, colour: colours[one.label] }));
