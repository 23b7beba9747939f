// The page holds only a scenario's text and the changes to it. The engine applies them, runs it and draws it.

import { canUndo, readAddress, writeAddress } from "./address.js";
import { showAttempts } from "./attempts.js";
import { showRejected } from "./clients.js";
import { setUpControls } from "./controls.js";
import { find, make, part, setText } from "./dom.js";
import { editorText, makeRoomOnPhone, setUpEditor, showFailure, showText } from "./editor.js";
import { connect } from "./engine.js";
import { setUpFiles } from "./files.js";
import { setExploring, setUpLesson, showLesson } from "./lesson.js";
import { setUpLive } from "./live.js";
import { makeRunner } from "./runner.js";

const TYPING_PAUSE_MS = 250;

/** @type {(cause: Error) => void} */
const showTrouble = (cause) => showFailure({ message: cause.message, line: null }, true);

const engine = connect();
const { lessons, ...limits } = await engine.call("lessons", {}).catch((cause) => {
  showTrouble(cause);
  part("retry").onclick = () => location.reload();
  throw cause;
});
const lessonMenu = find("lesson", HTMLSelectElement);
const clientBox = find("client", HTMLInputElement);
let state = readAddress();
/** The text before the controls' changes, as last sent to the engine. */
let sentText = "";
let plotWidth = 0;
/** @type {number | undefined} */
let typingTimer;

const lessonText = () => lessons.find(({ name }) => name === state.lesson)?.text;
/** @type {() => Edited} */
const scenario = () => ({ text: state.text ?? lessonText() ?? "", changes: [...state.changes] });

/** @type {(reply: RunReply, isLatest: boolean) => void} */
function showRun(reply, isLatest) {
  if (sentText !== scenario().text) return;
  if (isLatest) {
    if (document.activeElement !== part("text") || state.changes.size > 0) showText(reply.text);
    showControls(reply.sections, sentText);
    showFailure(reply.error);
  }
  if (reply.sections) setText("question", reply.question ?? (state.lesson || "Your scenario"));
  if (!reply.outcome) return;
  const { summary, attempts, rejected, plots } = reply.outcome;
  showLesson(reply, reply.text !== (lessonText() ?? sentText));
  // The engine has escaped every name in these.
  part("summary").innerHTML = summary;
  part("plots").innerHTML = plots;
  // A lesson's answer takes the place of the summary at the top.
  part("attempts")[reply.answer ? "after" : "before"](part("summary"));
  showAttempts(attempts);
  showRejected(rejected, (client) => {
    clientBox.value = client;
    clientBox.focus();
    part("attempts").scrollIntoView();
    run();
  });
}

const runRequest = () => {
  sentText = scenario().text;
  plotWidth = part("question").clientWidth;
  return { ...scenario(), width: plotWidth, client: clientBox.value.trim() };
};
const runScenario = makeRunner(engine, runRequest, showRun, showTrouble);

/** @returns {void} */
function run() {
  clearTimeout(typingTimer);
  runScenario();
  live.redraw();
}

/** Makes the page's own controls agree with the state. @returns {void} */
function showState() {
  if (state.text === null && lessonText() === undefined) state.lesson = lessons[0].name;
  const own = lessonText() === undefined ? [new Option("your scenario", state.lesson)] : [];
  if (lessonMenu.length !== lessons.length + own.length) lessonMenu.replaceChildren(...own, ...lessons.map(({ name }) => new Option(name)));
  lessonMenu.value = state.lesson;
  document.title = `${state.lesson || "Your scenario"} – ratesim playground`;
  part("scenario-view").hidden = state.isLive;
  part("live-view").hidden = !state.isLive;
  part("view-results").ariaPressed = String(!state.isLive);
  part("view-live").ariaPressed = String(state.isLive);
  find("undo", HTMLButtonElement).disabled = !canUndo();
}

/** @type {(change: Partial<PageState>, kind?: string) => void} */
function update(change, kind = "") {
  state = { ...state, ...change };
  writeAddress(state, kind);
  showState();
}

/** Shows a state that did not come from the editor or the controls. @type {(isAnotherLesson: boolean) => void} */
function start(isAnotherLesson) {
  showState();
  showText(scenario().text);
  if (isAnotherLesson) {
    clientBox.value = find("client-search", HTMLInputElement).value = "";
    for (const id of ["results", "answer", "prediction", "ask-again"]) part(id).hidden = true;
    for (const id of ["main", "controls", "editor"]) part(id).scrollTo(0, 0);
    setExploring(false);
    live.clear();
  }
  run();
}

/** @type {(lesson: string, text: string | null, isLive?: boolean) => void} */
function openScenario(lesson, text, isLive = state.isLive) {
  update({ lesson, text, changes: new Map(), isLive });
  start(true);
}

const showControls = setUpControls((path, value) => {
  update({ changes: new Map([...state.changes].filter(([other]) => other !== path)).set(path, value) }, path);
  setExploring(true);
  // On a phone, the question and the answer can fill the room that the results need.
  const results = part(state.isLive ? "live-view" : "results");
  if (results.getBoundingClientRect().top > part("main").getBoundingClientRect().bottom - 330) results.scrollIntoView();
  run();
});
const live = setUpLive(engine, scenario, (script) => openScenario("", script, false));
setUpLesson();
setUpEditor((text) => {
  update({ text: text === lessonText() ? null : text, changes: new Map() }, "text");
  setExploring(true);
  clearTimeout(typingTimer);
  typingTimer = setTimeout(run, TYPING_PAUSE_MS);
});
setUpFiles(engine, limits, async (added) => {
  setText("busy", "Reading…");
  try {
    const reply = await engine.call("open", { names: await added, text: editorText() });
    if ("error" in reply) throw new Error(reply.error.message);
    return reply.text === editorText() ? run() : openScenario("", reply.text, false);
  } catch (cause) {
    setText("busy", "");
    showFailure({ message: /** @type {Error} */ (cause).message, line: null });
  }
});

lessonMenu.onchange = () => openScenario(lessonMenu.value, null);
for (const [id, isLive] of Object.entries({ "view-results": false, "view-live": true })) {
  part(id).onclick = () => {
    update({ isLive });
    if (isLive) makeRoomOnPhone();
    run();
  };
}
part("client-form").onsubmit = (event) => {
  event.preventDefault();
  run();
};
clientBox.onchange = part("retry").onclick = run;
part("undo").onclick = () => history.back();
part("reset").onclick = () => {
  update({ text: lessonText() === undefined ? state.text : null, changes: new Map() });
  start(false);
};
part("download").onclick = () => {
  const href = URL.createObjectURL(new Blob([editorText()], { type: "application/toml" }));
  make("a", { href, download: `${state.lesson.replace(/\.toml$/, "") || "scenario"}.toml` }).click();
  URL.revokeObjectURL(href);
};
onpopstate = () => {
  const before = state.lesson;
  state = readAddress();
  showState();
  start(state.lesson !== before);
};
onresize = () => part("question").clientWidth !== plotWidth && run();
start(true);
