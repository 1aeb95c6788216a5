// Answers from `longleaf serve`.
import { tell, withdraw } from "./notices.js";
import { home, settings } from "./settings.js";

const MOST_TRIES = 5;
const SLOWEST_BYTES_A_MILLISECOND = 50;
const MILLISECONDS_BETWEEN_CHECKS = 3000;
const NEW_LINK = "The server was started again. Open the new link that it printed: the notebook is there too.";
let listeners;
let isLost = false;

const token = () => new URLSearchParams(location.search).get("token");
const headers = () => (token() ? { Authorization: `Bearer ${token()}` } : {});

function passing(reason) {
  isLost = true;
  return Object.assign(new Error(reason), { passing: true });
}

export async function ready() {}

/** The page may outlive its server. The next may have another model, and has another token, which a new tab tells. */
export function followServer(given) {
  listeners = given;
  const otherTabs = new BroadcastChannel(`${home}:token`);
  otherTabs.onmessage = ({ data }) => history.replaceState(null, "", `?token=${encodeURIComponent(data)}`);
  if (token()) otherTabs.postMessage(token());
  setInterval(async () => {
    if (document.hidden || !(await checkServer()) || !isLost) return;
    isLost = false;
    listeners.onReturn();
  }, MILLISECONDS_BETWEEN_CHECKS);
}

/** Whether it answers this page. */
async function checkServer() {
  const signal = AbortSignal.timeout(MILLISECONDS_BETWEEN_CHECKS);
  const asked = fetch(`api/settings?unless=${settings.model}`, { headers: headers(), signal });
  const response = await asked.catch(() => null);
  if (response?.status === 401) tell("link", NEW_LINK, {});
  const latest = response?.ok && (await response.json().catch(() => null));
  if (!latest) return false;
  withdraw("link");
  if (latest.model) listeners.onNewModel(Object.assign(settings, latest));
  return true;
}

export async function answer(photos) {
  const bytes = photos.reduce((sum, photo) => sum + photo.size, 0);
  if (bytes > settings.mostBytes) {
    throw new Error(`These photos are more than ${settings.mostBytes / 1e6} MB together. Pool fewer of them.`);
  }
  const body = new FormData();
  photos.forEach((photo) => body.append("photos", photo, "the photo"));
  body.append("plant", "plant");
  body.append("heat_maps", "true");
  body.append("signatures", "true");
  for (let tries = 1; ; tries++) {
    const { status, reply } = await upload(body, 60_000 + Math.round(bytes / SLOWEST_BYTES_A_MILLISECOND));
    if (reply.model !== settings.model) await checkServer();
    if (status === 200 && reply.model !== settings.model) throw passing("The server has another model.");
    if (status === 200) return reply.answers;
    if (status === 413 || status === 422) return photos.map(() => ({ status: "unreadable", problem: reply.detail }));
    if (status === 401) throw passing("The server has a new link.");
    if (status !== 503 || tries === MOST_TRIES) throw passing(reply.detail);
    await new Promise((resume) => setTimeout(resume, 2000));
  }
}

async function upload(body, milliseconds) {
  let response;
  try {
    const signal = AbortSignal.timeout(milliseconds);
    response = await fetch("api/predict", { method: "POST", body, headers: headers(), signal });
    return { status: response.status, reply: await response.json() };
  } catch {
    if (response?.ok === false) throw new Error("The server failed on this photo.");
    throw passing("The server cannot be reached.");
  }
}
