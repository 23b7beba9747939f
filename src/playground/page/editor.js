// The scenario's text, with numbered lines, and the error under it.

import { find, make, part, setText } from "./dom.js";

const editor = find("text", HTMLTextAreaElement);
/** The line at fault, counted from 1, or 0. */
let faultyLine = 0;

/** @returns {void} */
function numberLines() {
  const lines = editor.value.split("\n").map((text, at) => make("div", { className: at + 1 === faultyLine ? "at-fault" : "" }, text));
  part("lines").replaceChildren(...lines);
}

/** @type {(pane: "controls" | "text" | "none") => void} */
function showPane(pane) {
  part("settings").classList.toggle("folded", pane === "none");
  part("controls").hidden = pane === "text";
  part("editor").hidden = pane !== "text";
  part("show-controls").ariaPressed = String(pane === "controls");
  part("show-text").ariaPressed = String(pane === "text");
  part("fold").ariaPressed = String(pane === "none");
}

/** Folds the settings away where they lie under the results, which is where they can be folded. @returns {void} */
export function makeRoomOnPhone() {
  if (part("fold").offsetParent) showPane("none");
}

/** @returns {void} */
function goToFault() {
  showPane("text");
  const lines = editor.value.split("\n");
  const start = lines.slice(0, faultyLine - 1).reduce((length, text) => length + text.length + 1, 0);
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start);
  part("lines").children[faultyLine - 1]?.scrollIntoView({ block: "end" });
}

/** @type {() => string} */
export const editorText = () => editor.value;

/** @type {(text: string) => void} */
export function showText(text) {
  if (editor.value === text.replaceAll("\r\n", "\n")) return;
  editor.value = text;
  numberLines();
}

/**
 * @param {Failure | undefined} failure
 * @param {boolean} [canRetry] Whether the fault lies outside the scenario.
 * @returns {void}
 */
export function showFailure(failure, canRetry = false) {
  part("fault").hidden = !failure;
  setText("error", failure?.message ?? "");
  part("main").classList.toggle("outdated", Boolean(failure));
  part("retry").hidden = !canRetry;
  part("show-line").hidden = !failure?.line;
  setText("show-line", `Go to line ${failure?.line}`);
  editor.ariaInvalid = String(Boolean(failure?.line));
  if (faultyLine === (failure?.line ?? 0)) return;
  faultyLine = failure?.line ?? 0;
  numberLines();
  // The error has just taken room from the editor, which may have hidden the line being typed.
  const line = part("lines").children[faultyLine - 1];
  const caretLine = editor.value.slice(0, editor.selectionStart).split("\n").length;
  if (Math.abs(caretLine - faultyLine) <= 1 || document.activeElement !== editor) line?.scrollIntoView({ block: "nearest" });
}

/** @type {(onEdit: (text: string) => void) => void} */
export function setUpEditor(onEdit) {
  editor.oninput = () => {
    numberLines();
    onEdit(editor.value);
  };
  part("show-controls").onclick = () => showPane("controls");
  part("show-text").onclick = () => showPane("text");
  part("fold").onclick = () => showPane(part("fold").ariaPressed === "true" ? "controls" : "none");
  part("show-line").onclick = goToFault;
}
