// Answers from the model on the phone, which runs in a worker so that the page never freezes.
import { settings } from "./settings.js";

let worker;
let loading = null;

// One request at a time: `answering.js` waits for each.
function request(message) {
  return new Promise((resolve, reject) => {
    const fail = (reason) => {
      worker.terminate(); // the runtime does not recover from running out of memory
      loading = null;
      reject(Object.assign(new Error(`The model did not run: ${reason}`), { passing: Boolean(message.load) }));
    };
    worker.onmessage = ({ data }) => (data.error ? fail(data.error) : resolve(data.result));
    worker.onerror = (event) => fail(event.message ?? "its files are missing. Open the app once with a signal.");
    worker.postMessage(message);
  });
}

export function ready() {
  if (!loading) {
    worker = new Worker(new URL("model-worker.js", import.meta.url), { type: "module" });
    loading = request({ load: settings.app });
  }
  return loading;
}

export const answer = (photos) => request({ photos });
