// The two ways to reach the engine. Nothing else differs between `ratesim serve` and the single file.

const LEAST_PATIENCE = 150;
const MOST_PATIENCE = 3000;

/** @returns {Engine} */
function serverEngine() {
  const tab = crypto.randomUUID();
  /** @type {(path: string, options: RequestInit) => Promise<Response>} */
  const post = async (path, options) => {
    const reply = await fetch(`tabs/${tab}/${path}`, { method: "POST", ...options }).catch(() => {
      throw new Error("The page cannot reach `ratesim serve`. Start it again on the same port. Your changes are kept in the address.");
    });
    if (!reply.ok) throw new Error(await reply.text());
    return reply;
  };
  return {
    call: async (call, request, signal) => (await post("call", { body: JSON.stringify({ call, ...request }), signal })).json(),
    addFile: async (name, body) => void (await post(`files/${encodeURIComponent(name)}`, { body })),
    patience: () => LEAST_PATIENCE,
  };
}

/**
 * @param {string} packed The WebAssembly module, as gzip in base64.
 * @param {string} script The worker's source.
 * @returns {Engine}
 */
function workerEngine(packed, script) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const compiled = new Response(unpacked).arrayBuffer().then((code) => WebAssembly.compile(code));
  const source = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  /** @type {Map<string, Blob>} */
  const files = new Map();
  /** @type {Worker | undefined} */
  let worker;
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  let patience = LEAST_PATIENCE;

  // A worker cannot be interrupted, so a cancelled call ends it, and the next call starts another.
  const stop = () => {
    worker?.terminate();
    worker = undefined;
  };
  /** @type {(request: string, signal?: AbortSignal) => Promise<string>} */
  const send = async (request, signal) => {
    const start = worker ? undefined : { module: await compiled, files };
    signal?.throwIfAborted();
    const began = performance.now();
    const running = (worker ??= new Worker(source));
    const over = new AbortController();
    try {
      return await new Promise((resolve, reject) => {
        running.onmessage = (event) => resolve(event.data);
        running.onerror = (event) => reject(new Error(`The engine stopped, most likely because it ran out of memory (${event.message}). Try a smaller scenario or file.`));
        signal?.addEventListener("abort", () => reject(signal.reason), { signal: over.signal });
        running.postMessage({ start, request });
      });
    } catch (cause) {
      stop();
      throw cause;
    } finally {
      over.abort();
      // A new worker must read the files again.
      if (start && files.size > 0) patience = Math.min(Math.max(patience, performance.now() - began), MOST_PATIENCE);
    }
  };
  return {
    call(call, request, signal) {
      const reply = queue.then(() => send(JSON.stringify({ call, ...request }), signal));
      queue = reply.catch(() => {});
      return reply.then(JSON.parse);
    },
    async addFile(name, file) {
      // A copy, since a file that changes on disk can no longer be read.
      files.set(name, new Blob([await file.arrayBuffer()]));
      await (queue = queue.then(stop));
    },
    patience: () => patience,
  };
}

/** @returns {Engine} */
export function connect() {
  const [packed, script] = ["wasm", "worker"].map((id) => document.getElementById(id)?.textContent);
  return packed && script ? workerEngine(packed, script) : serverEngine();
}
