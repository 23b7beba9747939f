// Live mode. The page keeps a clock and the times of the clicks; the engine replays them for each frame.

import { clockTime, drawCard } from "./cards.js";
import { find, make, part, setText } from "./dom.js";
import { showFailure } from "./editor.js";

const FRAME_MS = 50;
const MOST_CLICKS = 1000;
const LIVE_HINT = "Each click sends one request to every policy. The clock starts with the first. Blue ticks were accepted, and orange ones rejected.";

/**
 * @param {Engine} engine
 * @param {() => Edited} scenario
 * @param {(script: string) => void} onKeep
 * @returns {{ redraw: () => void, clear: () => void }}
 */
export function setUpLive(engine, scenario, onKeep) {
  const speed = find("speed", HTMLSelectElement);
  const path = find("path", HTMLInputElement);
  /** @type {Click[]} */
  let clicks = [];
  /** What Clear removed, which it can put back. @type {{ clicks: Click[], ms: number } | undefined} */
  let cleared;
  /** The clock read `ms` at the real time `since`, and has run at `rate` from then on. */
  let clock = { ms: 0, since: 0, rate: 0 };
  let isDrawing = false;
  let isStale = false;

  const now = () => Math.floor(clock.ms + (performance.now() - clock.since) * clock.rate);
  const replay = () => engine.call("live", { ...scenario(), clicks, now_ms: now(), path: path.value });
  /** @type {(isRunning: boolean, ms?: number) => void} */
  const setClock = (isRunning, ms = now()) => {
    clock = { ms, since: performance.now(), rate: isRunning ? Number(speed.value) : 0 };
    redraw();
  };

  /** @type {(group: string) => void} */
  const send = (group) => {
    if (clicks.length < MOST_CLICKS) clicks = [...clicks, { group, at_ms: now() }];
    cleared = undefined;
    setClock(clock.rate > 0 || (clock.ms === 0 && clicks.length === 1));
  };

  /** @type {(groups: string[]) => void} */
  const showSenders = (groups) => {
    const senders = part("senders");
    if (senders.dataset.groups === JSON.stringify(groups)) return;
    senders.dataset.groups = JSON.stringify(groups);
    /** @type {(group: string) => HTMLElement} */
    const button = (group) => make("button", { type: "button", className: "primary", onclick: () => send(group) }, groups.length > 1 ? `Send as ${group}` : "Send a request");
    senders.replaceChildren(...groups.map(button));
  };

  const drawFrame = async () => {
    const [seconds, sent] = [now() / 1000, clicks.length];
    setText("clock", clockTime(seconds));
    setText("pause", clock.rate > 0 ? "Pause" : seconds > 0 ? "Resume" : "Start");
    setText("clear", cleared ? "Restore" : "Clear");
    find("keep", HTMLButtonElement).disabled = sent === 0;
    const reply = await replay();
    if (part("live-view").hidden) return;
    showFailure("error" in reply ? reply.error : undefined);
    if ("error" in reply) return;
    showSenders(reply.groups);
    part("path-label").hidden = !reply.has_path;
    part("cards").replaceChildren(...reply.cards.map((card) => drawCard(card, sent, seconds, reply.span)));
    const replies = reply.cards.map(({ policy, last }) => `${policy} ${last?.is_rejected ? "rejects" : "accepts"} it`).join(", ");
    const full = sent === MOST_CLICKS ? " That is the most that live mode takes." : "";
    setText("live-status", sent === 0 ? LIVE_HINT : `Request ${sent}: ${replies}.${full}`);
  };

  /** Draws frames until nothing moves. */
  const redraw = async () => {
    isStale = true;
    if (isDrawing) return;
    isDrawing = true;
    while ((isStale || clock.rate > 0) && !part("live-view").hidden) {
      isStale = false;
      const rest = new Promise((resolve) => setTimeout(resolve, FRAME_MS));
      await drawFrame().catch((cause) => {
        clock = { ms: now(), since: 0, rate: 0 };
        showFailure({ message: cause.message, line: null }, true);
      });
      await rest;
    }
    clock = { ms: now(), since: 0, rate: 0 };
    isDrawing = false;
  };

  /** @type {(kept?: { clicks: Click[], ms: number }) => void} */
  const restart = (kept) => {
    cleared = !kept && clicks.length > 0 ? { clicks, ms: now() } : undefined;
    clicks = kept?.clicks ?? [];
    setClock(false, kept?.ms ?? 0);
  };
  part("pause").onclick = () => setClock(clock.rate === 0);
  speed.onchange = () => setClock(clock.rate > 0);
  path.onchange = redraw;
  part("clear").onclick = () => restart(cleared);
  part("keep").onclick = async () => {
    const reply = await replay();
    if (!("error" in reply)) onKeep(reply.script);
  };
  return { redraw, clear: () => restart() };
}
