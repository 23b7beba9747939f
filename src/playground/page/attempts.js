// The plot of attempts, in which one can be picked to see why it was accepted or rejected.

import { make, part, setText, storyParts } from "./dom.js";

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @type {(attempts: Attempts) => void} */
export function showAttempts({ plot, note, marks, clients }) {
  const [picker, ring] = [part("picker"), part("ring")];
  // The engine has escaped every name in it.
  part("attempts-plot").innerHTML = plot;
  setText("attempts-note", note);
  part("client-form").hidden = clients.length < 2;
  part("client-names").replaceChildren(...clients.map((name) => new Option(name)));
  picker.hidden = part("story").hidden = marks.length === 0;
  ring.hidden = true;
  setText("story", "Click an attempt to see why it was accepted or rejected, or tab to the plot and use the arrow keys.");

  /** @type {Mark | undefined} */
  let chosen;
  /** @type {(mark: Mark | undefined) => void} */
  const choose = (mark) => {
    if (!mark) return;
    chosen = mark;
    ring.hidden = false;
    Object.assign(ring.style, { left: `${mark.x * 100}%`, top: `${mark.y * 100}%` });
    part("story").replaceChildren(make("p", {}, mark.story.what), ...storyParts(mark.story));
    ring.style.scrollMarginBottom = `${part("story").offsetHeight + 10}px`;
    ring.scrollIntoView({ block: "nearest" });
  };
  picker.onclick = (event) => {
    const box = picker.getBoundingClientRect();
    /** @type {(mark: Mark) => number} */
    const distance = ({ x, y }) => Math.hypot(box.left + x * box.width - event.clientX, box.top + y * box.height - event.clientY);
    choose(marks.reduce((nearest, mark) => (distance(mark) < distance(nearest) ? mark : nearest)));
  };
  picker.onkeydown = (event) => {
    const step = ARROWS[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    if (!chosen) return choose(marks[0]);
    /** @type {(lane: number) => Mark[]} */
    const inLane = (lane) => marks.filter((mark) => mark.lane === lane);
    const next = inLane(chosen.lane + step[1]);
    choose(next[Math.min(inLane(chosen.lane).indexOf(chosen) + step[0], next.length - 1)]);
  };
}
