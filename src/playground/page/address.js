// Keeps the lesson and its changes after the `#` of the address, which a browser sends to no server.

/** Changes of one kind that come closer together than this are one step of Back. */
const SAME_STEP_MS = 1500;
/** Browsers refuse a page that rewrites its address too often. */
const WRITE_DELAY_MS = 300;

let lastChange = { kind: "", at: 0 };
/** @type {{ address: string, timer: number } | undefined} */
let unwritten;

/** @returns {PageState} */
export function readAddress() {
  clearTimeout(unwritten?.timer);
  unwritten = undefined;
  lastChange = { kind: "", at: 0 };
  const changes = new Map(new URLSearchParams(location.hash.slice(1)));
  const [lesson, text, view] = ["lesson", "text", "view"].map((key) => {
    const value = changes.get(key);
    changes.delete(key);
    return value;
  });
  return { lesson: lesson ?? "", text: text ?? null, changes, isLive: view === "live" };
}

/** @returns {void} */
function flushAddress() {
  clearTimeout(unwritten?.timer);
  if (unwritten) history.replaceState(history.state, "", unwritten.address);
  unwritten = undefined;
}

/**
 * @param {PageState} state
 * @param {string} kind What changed, or "" for a change that is always a step of its own.
 * @returns {void}
 */
export function writeAddress(state, kind) {
  const fields = new URLSearchParams(state.lesson ? { lesson: state.lesson } : {});
  if (state.isLive) fields.set("view", "live");
  for (const [path, value] of state.changes) fields.set(path, value);
  if (state.text !== null) fields.set("text", state.text);
  const address = `#${fields.toString().replaceAll("%2F", "/")}`;
  if (kind && kind === lastChange.kind && performance.now() - lastChange.at < SAME_STEP_MS) {
    unwritten = { address, timer: unwritten?.timer ?? setTimeout(flushAddress, WRITE_DELAY_MS) };
  } else {
    flushAddress();
    if (address !== location.hash) history.pushState("changed", "", address);
  }
  lastChange = { kind, at: performance.now() };
}

/** @type {() => boolean} */
export const canUndo = () => history.state === "changed";

addEventListener("beforeunload", flushAddress);
