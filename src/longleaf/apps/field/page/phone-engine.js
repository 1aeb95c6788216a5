// Answers from the model on the phone, which runs in a worker so that the page never freezes.
import { recall, remember, settings } from "./settings.js";

const MOST_MILLISECONDS_ON_GPU = 60_000; // a driver may hang, where the processor is at worst slow
let worker;
let loading = null;
export let onGpu = false;

// One request at a time: `answering.js` waits for each.
function request(message) {
  let timer;
  return new Promise((resolve, reject) => {
    const fail = (reason) => {
      worker.terminate(); // the runtime does not recover from running out of memory
      reject(Object.assign(new Error(`The model did not run: ${reason}`), { passing: Boolean(message.load) }));
    };
    if (onGpu) timer = setTimeout(fail, MOST_MILLISECONDS_ON_GPU * (message.photos?.length ?? 1));
    worker.onmessage = ({ data }) => (data.error ? fail(data.error) : resolve(data.result));
    worker.onerror = (event) => fail(event.message ?? "its files are missing. Open the app once with a signal.");
    worker.postMessage(message);
  }).finally(() => clearTimeout(timer));
}

/** Where the GPU fails, or closes the page, the processor does the work until the next export. */
async function withFallBack(message, again) {
  if (onGpu) remember("failed on gpu", settings.app.version);
  try {
    const result = await request(message);
    if (onGpu) remember("failed on gpu", null);
    return result;
  } catch (error) {
    loading = null;
    if (onGpu) return again();
    throw error;
  }
}

async function hasGpu() {
  if (!settings.app.gpu || !WebAssembly.Suspending || recall("failed on gpu") === settings.app.version) return false;
  const adapter = await navigator.gpu?.requestAdapter().catch(() => null);
  return Boolean(adapter) && !adapter.info.isFallbackAdapter;
}

async function load() {
  onGpu = await hasGpu();
  worker = new Worker(new URL("model-worker.js", import.meta.url), { type: "module" });
  return withFallBack({ load: { ...settings.app, onGpu } }, ready);
}

export const ready = () => (loading ??= load());

export async function answer(photos) {
  await ready();
  return withFallBack({ photos }, () => answer(photos));
}
