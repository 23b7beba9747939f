// The page holds only the scenario's text. The server turns knobs in it, runs it and draws it.

/**
 * @typedef {{ name: string, text: string }} Lesson
 * @typedef {{ path: string[], value: string }} Turn
 * @typedef {Turn & { section: string, label: string, options: string[], is_slider: boolean }} Knob
 * @typedef {{ x: number, y: number, lane: number, story: string }} Mark
 * @typedef {{ message: string, line: number | null }} Fault
 * @typedef {{ text: string, knobs: Knob[] | null, title?: string | null, html?: string, marks?: Mark[], error?: Fault }} Answer
 */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const menu = find("lesson", HTMLSelectElement);
const editor = find("text", HTMLTextAreaElement);
const panel = find("knobs", HTMLDivElement);
const results = find("results", HTMLDivElement);
const showLine = find("show-line", HTMLButtonElement);

/** Turns that are not in the editor's text yet, by knob. @type {Map<string, Turn>} */
const turns = new Map();
let latest = 0;
let typing = 0;
let layout = "";

/** @returns {Promise<void>} */
async function run() {
  const ticket = ++latest;
  const body = JSON.stringify({ text: editor.value, turns: [...turns.values()] });
  try {
    const reply = await fetch("run", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    if (!reply.ok) throw new Error(await reply.text());
    /** @type {Answer} */
    const answer = await reply.json();
    if (ticket === latest) show(answer);
  } catch (cause) {
    if (ticket === latest) showFault({ message: `No answer from ratesim serve: ${cause}`, line: null });
  }
}

/** @param {Answer} answer */
function show(answer) {
  if (turns.size > 0) editor.value = answer.text;
  turns.clear();
  if (answer.knobs) showKnobs(answer.knobs);
  showFault(answer.error);
  if (answer.html === undefined) return;
  find("title", HTMLHeadingElement).textContent = answer.title ?? "";
  // The server has escaped every name in it.
  results.innerHTML = answer.html;
  offerMarks(answer.marks ?? []);
}

/** @param {Fault | undefined} fault */
function showFault(fault) {
  find("fault", HTMLDivElement).hidden = !fault;
  find("error", HTMLPreElement).textContent = fault?.message ?? "";
  editor.setAttribute("aria-invalid", String(Boolean(fault)));
  results.parentElement?.classList.toggle("outdated", Boolean(fault));
  const line = fault?.line;
  showLine.hidden = !line;
  if (!line) return;
  showLine.onclick = () => {
    const lines = editor.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    find("editor", HTMLDetailsElement).open = true;
    editor.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    editor.focus();
  };
}

/**
 * @param {Knob} knob
 * @returns {HTMLLabelElement}
 */
function control(knob) {
  const id = knob.path.join(".");
  const choices = knob.options.map((option) => new Option(option));
  const input = knob.is_slider ? make("input", { id, type: "range", min: "0", max: String(choices.length - 1) }) : make("select", { id }, ...choices);
  const shown = make("output");
  const reflect = () => {
    const value = input instanceof HTMLSelectElement ? input.value : knob.options[input.valueAsNumber] ?? knob.value;
    shown.value = value;
    if (knob.is_slider) input.setAttribute("aria-valuetext", value);
    return value;
  };
  input.value = knob.is_slider ? String(knob.options.indexOf(knob.value)) : knob.value;
  reflect();
  input.addEventListener("input", () => {
    turns.delete(id);
    turns.set(id, { path: knob.path, value: reflect() });
    run();
  });
  return make("label", { htmlFor: id }, knob.label, input, ...(knob.is_slider ? [shown] : []));
}

/**
 * Leaves the controls alone while one of them is being turned, unless others come or go.
 * @param {Knob[]} knobs
 */
function showKnobs(knobs) {
  const focused = panel.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const wanted = JSON.stringify(knobs.map((knob) => knob.path));
  if (wanted === layout && document.activeElement instanceof HTMLInputElement) return;
  layout = wanted;
  const sections = [...new Set(knobs.map((knob) => knob.section))].map((section) =>
    make("fieldset", {}, make("legend", {}, section), ...knobs.filter((knob) => knob.section === section).map(control)),
  );
  panel.replaceChildren(...sections);
  if (focused) document.getElementById(focused)?.focus();
}

/** @param {Mark[]} marks */
function offerMarks(marks) {
  const figure = document.getElementById("plot-attempts");
  if (!figure || marks.length === 0) return;
  const hint = "Click an attempt to see why, or tab to the plot and use the arrow keys.";
  const ring = make("div", { className: "ring", hidden: true });
  const picker = make("div", { id: "picker", className: "picker", tabIndex: 0, role: "group", ariaLabel: hint });
  const story = make("pre", { id: "story", role: "status" }, hint);
  const frame = make("div", {}, picker, story);
  figure.replaceWith(frame);
  picker.append(figure, ring);
  /** @type {Mark | undefined} */
  let chosen;
  /** @param {Mark | undefined} mark */
  const choose = (mark) => {
    if (!mark) return;
    chosen = mark;
    ring.hidden = false;
    Object.assign(ring.style, { left: `${mark.x * 100}%`, top: `${mark.y * 100}%` });
    story.textContent = mark.story;
  };
  picker.addEventListener("click", (event) => {
    const box = picker.getBoundingClientRect();
    /** @param {Mark} mark */
    const distance = (mark) => Math.hypot(box.left + mark.x * box.width - event.clientX, box.top + mark.y * box.height - event.clientY);
    choose(marks.reduce((nearest, mark) => (distance(mark) < distance(nearest) ? mark : nearest)));
  });
  picker.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    const [along = 0, down = 0] = step;
    /** @param {number} lane */
    const inLane = (lane) => marks.filter((mark) => mark.lane === lane);
    const next = chosen && inLane(chosen.lane + down);
    choose(chosen && next ? next[Math.min(inLane(chosen.lane).indexOf(chosen) + along, next.length - 1)] : marks[0]);
    ring.scrollIntoView({ block: "center" });
  });
}

/** @type {Lesson[]} */
const lessons = await (await fetch("lessons")).json();
menu.append(...lessons.map((lesson) => new Option(lesson.name)));

function startLesson() {
  editor.value = lessons[menu.selectedIndex]?.text ?? "";
  turns.clear();
  run();
}

menu.addEventListener("change", startLesson);
find("reset", HTMLButtonElement).addEventListener("click", startLesson);
editor.addEventListener("input", () => {
  latest++;
  turns.clear();
  clearTimeout(typing);
  typing = setTimeout(run, 200);
});
find("download", HTMLButtonElement).addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([editor.value], { type: "application/toml" }));
  make("a", { href, download: `${menu.value}.toml` }).click();
  URL.revokeObjectURL(href);
});
startLesson();
