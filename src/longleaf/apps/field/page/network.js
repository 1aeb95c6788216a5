// The ONNX file at work, in ONNX Runtime Web.
import { sum } from "./numbers.js";
import { decode, rgbBytes } from "./pixels.js";

const MEGABYTES_TO_TRY = [1024, 512, 256];
const PAGES_A_MEGABYTE = 16;
const MOST_DIFFERENCE = 0.1;

async function fetched(path, integrity) {
  const response = await fetch(new URL(`../${path}`, import.meta.url), { integrity }).catch(() => null);
  if (!response?.ok) throw new Error("its files are missing or out of date. Open the app again with a signal.");
  return response;
}

/** Not through a blob, which a full phone may have no room for. */
async function bytesOf(...responses) {
  const parts = await Promise.all(responses.map((response) => response.arrayBuffer()));
  const bytes = new Uint8Array(sum(parts.map((part) => part.byteLength)));
  let offset = 0;
  for (const part of parts) {
    bytes.set(new Uint8Array(part), offset);
    offset += part.byteLength;
  }
  return bytes;
}

/** The runtime reserves 4 GB, which an iPhone refuses, and has no setting for less. */
function smallerMemory(Memory, [asked]) {
  for (const megabytes of MEGABYTES_TO_TRY) {
    try {
      return new Memory({ ...asked, maximum: Math.min(asked.maximum, megabytes * PAGES_A_MEGABYTE) });
    } catch (error) {
      if (megabytes === MEGABYTES_TO_TRY.at(-1)) throw error;
    }
  }
}

/** Some browsers, such as that of iOS 16.4, compute wrongly without any error. */
async function checkArithmetic(run, trial) {
  const picture = await (await fetched(trial.path)).blob();
  const { probabilities, strangeness } = await run(await decode(picture, Infinity));
  const differences = trial.probabilities.map((expected, place) => probabilities[place] - expected);
  differences.push((strangeness - trial.strangeness) / Math.max(1, trial.strangeness));
  if (!differences.every((difference) => Math.abs(difference) <= MOST_DIFFERENCE)) {
    throw new Error("this browser gets a known answer wrong. Update the phone, or use another browser.");
  }
}

/** Gives a function from a canvas to the outputs of the ONNX file, by name. */
export async function loadNetwork({ modelParts, trial, gpu, onGpu }) {
  const runtime = onGpu ? "runtime/ort-gpu" : "runtime/ort";
  const ort = await import(`../${runtime}.js`);
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, { construct: smallerMemory });
  ort.env.wasm.numThreads = 1; // more would need special headers from the host
  ort.env.wasm.wasmBinary = await bytesOf(await fetched(`${runtime}.bin`));
  // The digests make sure that a newer model is never read with this page's class names.
  const parts = await Promise.all(modelParts.map(({ path, digest }) => fetched(path, digest)));
  const provider = onGpu ? { name: "webgpu", forceCpuNodeNames: gpu.lacks } : "wasm";
  const options = { executionProviders: [provider], logSeverityLevel: 3 };
  const session = await ort.InferenceSession.create(await bytesOf(...parts), options);

  async function run(canvas) {
    const photo = new ort.Tensor("uint8", rgbBytes(canvas), [canvas.height, canvas.width, 3]);
    const outputs = Object.entries(await session.run({ photo }));
    return Object.fromEntries(outputs.map(([name, { dims, data }]) => [name, dims.length ? data : data[0]]));
  }

  await checkArithmetic(run, trial);
  return run;
}
