// Keeps one run under way at a time, and lets a newer one cancel it.

import { part, setText } from "./dom.js";

/**
 * A quick run is left to finish, so that results follow a slider while it is dragged.
 * @param {Engine} engine
 * @param {() => Calls["run"][0]} request
 * @param {(reply: RunReply, isLatest: boolean) => void} onReply
 * @param {(cause: Error) => void} onError
 * @returns {() => Promise<void>}
 */
export function makeRunner(engine, request, onReply, onError) {
  /** @type {{ control: AbortController, began: number, isOutdated: boolean } | undefined} */
  let current;
  /** @type {number | undefined} */
  let cancelling;
  /** @type {(isBusy: boolean) => void} */
  const showBusy = (isBusy) => {
    setText("busy", isBusy ? "Running…" : "");
    part("main").ariaBusy = String(isBusy);
  };
  return async () => {
    if (current) {
      const { control, began } = current;
      if (!current.isOutdated) cancelling = setTimeout(() => control.abort(), began + engine.patience() - performance.now());
      current.isOutdated = true;
      return;
    }
    showBusy(true);
    do {
      current = { control: new AbortController(), began: performance.now(), isOutdated: false };
      try {
        const reply = await engine.call("run", request(), current.control.signal);
        onReply(reply, !current.isOutdated);
      } catch (cause) {
        if (!current.isOutdated) onError(/** @type {Error} */ (cause));
      }
      clearTimeout(cancelling);
    } while (current.isOutdated);
    current = undefined;
    showBusy(false);
  };
}
