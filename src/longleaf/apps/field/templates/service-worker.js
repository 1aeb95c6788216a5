// Keeps the app's files on the phone and serves them from there. It never touches the notebook.
const VERSION = {{ version|tojson }};
const MAY_USE_GPU = Boolean(navigator.gpu && WebAssembly.Suspending);
const FILES = {{ files|tojson(indent=1) }}.filter((file) => MAY_USE_GPU || !file.forGpu);
const CACHE = `longleaf:${registration.scope}`;

// Files are kept under their digests: a new export fetches only what changed, and the old app works until it is whole.
const keyOf = (file) => new URL(`${file.path}?${encodeURIComponent(file.digest)}`, registration.scope).href;

async function tellPages(message) {
  const pages = await clients.matchAll({ includeUncontrolled: true });
  pages.filter((page) => page.url.startsWith(registration.scope)).forEach((page) => page.postMessage(message));
}

async function fetchChecked(file, onBytes) {
  const response = await fetch(file.path, { cache: "no-cache" });
  if (!response.ok) throw new Error(`The host lacks ${file.path}. Upload the whole folder.`);
  const [reader, chunks] = [response.body.getReader(), []];
  for (let chunk; (chunk = (await reader.read()).value); onBytes(chunk.length)) chunks.push(chunk);
  const blob = new Blob(chunks);
  // Some hosts add to a page, so that is known by its version and not by its digest.
  const isPage = file.path === "index.html";
  const right = isPage ? (await blob.text()).includes(VERSION) : (await digestOf(blob)) === file.digest;
  if (!right) throw new Error(`The host has another version of ${file.path}. Upload the whole folder.`);
  return new Response(blob, { headers: { "Content-Type": file.type } });
}

async function digestOf(blob) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer()));
  return `sha256-${btoa(String.fromCharCode(...digest))}`;
}

async function fetchMissing() {
  const cache = await caches.open(CACHE);
  const kept = new Set((await cache.keys()).map((request) => request.url));
  const missing = FILES.filter((file) => !kept.has(keyOf(file)));
  const total = missing.reduce((sum, file) => sum + file.bytes, 0);
  let [received, told] = [0, 0];
  const onBytes = (count) => {
    const percent = Math.min(100, Math.floor((100 * (received += count)) / total));
    if (percent > told) tellPages({ percent: (told = percent) });
  };
  for (const file of missing) await cache.put(keyOf(file), await fetchChecked(file, onBytes));
}

function inWords(error) {
  if (error.name === "QuotaExceededError") return "The phone's storage is full.";
  return error.name === "Error" ? error.message : "The download broke off. Open the app again with a better signal.";
}

async function install() {
  try {
    await fetchMissing();
  } catch (error) {
    await tellPages({ problem: inWords(error) });
    throw error;
  }
}

async function activate() {
  const cache = await caches.open(CACHE);
  const wanted = new Set(FILES.map(keyOf));
  for (const request of await cache.keys()) if (!wanted.has(request.url)) await cache.delete(request);
  await clients.claim();
}

addEventListener("install", (event) => event.waitUntil(install()));
addEventListener("activate", (event) => event.waitUntil(activate()));

addEventListener("message", (event) => {
  if (event.data === "take over") return void skipWaiting();
  const reply = fetchMissing().then(() => ({ version: VERSION }), (error) => ({ problem: inWords(error) }));
  event.waitUntil(reply.then((message) => event.ports[0].postMessage(message)));
});

addEventListener("fetch", (event) => {
  const path = event.request.url.split(/[?#]/)[0].slice(registration.scope.length) || "index.html";
  const file = event.request.url.startsWith(registration.scope) && FILES.find((one) => one.path === path);
  if (!file) return;
  event.respondWith(caches.match(keyOf(file), { cacheName: CACHE }).then((kept) => kept ?? fetch(event.request)));
});
