// Draws one policy in live mode: how full each limit is, the recent past, and the last reply.

import { make, storyParts } from "./dom.js";

/** The seconds that are shown at first. The view then widens with the clock. */
const SHORTEST_SPAN = 10;

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Element[]) => Element} */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @type {(seconds: number) => string} */
export function clockTime(seconds) {
  const tenths = Math.floor(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/**
 * The limit's level over the last `span` seconds, with a tick under it for each request.
 * @type {(meter: Meter, marks: Card["marks"], now: number, span: number) => Element}
 */
function recentPast(meter, marks, now, span) {
  const top = Math.max(meter.capacity, ...meter.curve.map(([, level]) => level));
  /** @type {(time: number) => number} */
  const x = (time) => 99 - ((now - time) / span) * 99;
  /** @type {(kind: string, time: number, y1: number, y2: number) => Element} */
  const upright = (kind, time, y1, y2) => shape("line", { class: kind, x1: x(time), x2: x(time), y1, y2 });
  const outline = meter.curve.map(([time, level]) => `${x(time)},${72 - (level / top) * 70}`);
  const start = meter.window_start;
  return shape(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    ...(start === null ? [] : [shape("rect", { class: "window", x: x(start), width: 99 - x(start), height: 100 })]),
    shape("polygon", { class: "level", points: `${x(meter.curve[0][0])},72 ${outline.join(" ")} 99,72` }),
    ...meter.edges.map((edge) => upright("edge", edge, 0, 100)),
    ...marks.map(([time, isAccepted]) => (isAccepted ? upright("accepted", time, 74, 86) : upright("rejected", time, 88, 100))),
  );
}

/** @type {(card: Card, sent: number, now: number, longestSpan: number) => HTMLElement} */
export function drawCard({ policy, accepted, meters, marks, last }, sent, now, longestSpan) {
  const span = Math.min(longestSpan, Math.max(SHORTEST_SPAN, now));
  const gauges = meters.flatMap((meter) => {
    const fill = make("div");
    fill.style.width = `${Math.min(100, (100 * meter.curve[meter.curve.length - 1][1]) / meter.capacity)}%`;
    const axis = make("div", { className: "axis" }, make("span", {}, `${Math.round(span)} s ago`), make("span", {}, "now"));
    const state = make("p", {}, make("strong", {}, meter.state));
    return [make("p", {}, meter.label), state, make("div", { className: "bar" }, fill), recentPast(meter, marks, now, span), axis];
  });
  const heading = make("h2", {}, `${policy}: ${accepted} of ${sent} accepted`);
  return make("section", { className: "card" }, heading, ...gauges, ...(last ? storyParts(last) : []));
}
