// Keeps the app on the phone through the service worker, and says truthfully whether it is there.
import { $ } from "./dom.js";
import { hasUnsaved } from "./intake.js";
import { tell } from "./notices.js";
import { settings } from "./settings.js";

const workers = navigator.serviceWorker;
let registration;
let touched = false;
for (const name of ["pointerdown", "keydown", "click", "change"]) addEventListener(name, () => (touched = true), true);

export function showState(state, text) {
  Object.assign($("#offline"), { className: state, textContent: text });
}

function whenSettled(worker) {
  return new Promise((resolve) => {
    const check = () => ["activated", "redundant"].includes(worker.state) && resolve();
    worker.addEventListener("statechange", check);
    check();
  });
}

/** The service worker fetches what the phone lacks, and replies with its `version` or a `problem`. */
function checkFiles() {
  return new Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = ({ data }) => resolve(data);
    registration.active.postMessage("check", [channel.port2]);
  });
}

async function register() {
  const known = await workers.getRegistration();
  if (known?.active && known.scope === new URL(".", location).href) return known; // which needs no signal
  return workers.register("service-worker.js", { updateViaCache: "none" }).catch(() => null);
}

/** Resolves to why the app would not open offline, or to nothing if it would. */
export async function keepOffline() {
  if (!workers) return "It needs an address that starts with https://, and a window that is not private.";
  let problem = "The download did not finish. Open the app again with a better signal.";
  workers.onmessage = ({ data }) => {
    problem = data.problem ?? problem;
    const ready = $("#offline").className === "ready";
    if (ready && data.problem) tell("update", `A new model was not saved. ${data.problem}`);
    if (!ready && data.percent) showState("saving", `Saving for use offline: ${data.percent}%`);
  };
  registration = await register();
  const first = registration?.installing ?? registration?.waiting;
  if (first && !registration.active) await whenSettled(first);
  if (registration?.active) return (await checkFiles()).problem;
  await new Promise((resume) => setTimeout(resume, 1000)); // a failed worker's reason may arrive after its end
  return problem;
}

async function switchIfOutdated() {
  const { version } = await checkFiles();
  if (!version || version === settings.app.version) return;
  // A reload would lose a photo that the camera is taking at that moment.
  if (!touched && !hasUnsaved()) return location.reload();
  tell("update", "A new model is on the phone. The notebook stays as it is.", { "Use it": () => location.reload() });
}

/** For after the model has loaded: a new export takes the old files away, and Chrome stalls it while they are read. */
export function followUpdates() {
  if (!registration?.active) return;
  const takeOver = () => registration.waiting?.postMessage("take over");
  const lookForUpdate = () => registration.update().catch(() => {}); // it fails where there is no signal
  registration.onupdatefound = () => registration.installing?.addEventListener("statechange", takeOver);
  workers.oncontrollerchange = switchIfOutdated;
  document.onvisibilitychange = () => document.hidden || lookForUpdate();
  registration.onupdatefound();
  switchIfOutdated().then(takeOver).then(lookForUpdate);
}

export function offerInstalling() {
  addEventListener("beforeinstallprompt", (event) => {
    event.preventDefault();
    $("#install").hidden = false;
    $("#install").onclick = () => {
      $("#install").hidden = true;
      event.prompt();
    };
  });
}
