// Answers photos with the model on the phone.
import { KINDS } from "./kinds.js";
import { loadNetwork } from "./network.js";
import { decode, thumbnail } from "./pixels.js";

const UNREADABLE = { status: "unreadable", problem: "This browser cannot read it as a photo. Use JPEG." };
let run, rules;

async function load(app) {
  rules = app.rules;
  run = await loadNetwork(app);
}

async function look(photo) {
  const canvas = await decode(photo, rules.image_size);
  return canvas && { ...(await run(canvas)), picture: await thumbnail(canvas) };
}

async function answer(photos) {
  const predictions = [];
  for (const photo of photos) predictions.push(await look(photo));
  const readable = predictions.filter(Boolean);
  const shared = readable.length ? KINDS[rules.kind].verdict(readable, rules) : null;
  const described = ({ picture, signature, rival }) => ({ ...shared, picture, signature, rival });
  return predictions.map((prediction) => (prediction ? described(prediction) : UNREADABLE));
}

onmessage = async ({ data }) => {
  try {
    postMessage({ result: await (data.load ? load(data.load) : answer(data.photos)) });
  } catch (error) {
    postMessage({ error: error.message ?? String(error) });
  }
};
