// Asks a lesson's question, takes a prediction, and then gives the answer.

import { find, make, part, setText } from "./dom.js";

/** @typedef {{ isRevealed: boolean, reasoning: string, guesses: Record<string, string> }} Prediction */

/** The last run that gave results. @type {{ reply: RunReply, isChanged: boolean } | undefined} */
let lessonRun;
/** Whether the student has changed a setting, and so wants to see what it does. */
let isExploring = false;
/**
 * By question. They are kept for this tab and not in the address, so that a link asks afresh.
 * @type {Record<string, Prediction>}
 */
let predictions = {};

/** @type {() => Prediction} */
const prediction = () => (predictions[`Q ${lessonRun?.reply.question}`] ??= { isRevealed: false, reasoning: "", guesses: {} });

/** @type {(work: () => void) => void} */
function ifStorageIsAllowed(work) {
  try {
    work();
  } catch {
    // The browser's settings forbid it, so predictions last until the page is closed.
  }
}

/** @type {(change: Partial<Prediction>) => void} */
function predict(change) {
  Object.assign(prediction(), change);
  ifStorageIsAllowed(() => sessionStorage.setItem("predictions", JSON.stringify(predictions)));
}

/** @type {(figure: Figure) => string} */
const figureName = ({ who, metric }) => `${who}: ${metric}`;

/** @type {(figure: Figure) => HTMLElement} */
function guessBox(figure) {
  const name = figureName(figure);
  const box = make("input", { value: prediction().guesses[name] ?? "", autocomplete: "off" });
  box.oninput = () => predict({ guesses: { ...prediction().guesses, [name]: box.value } });
  return make("label", {}, name, box);
}

/** @type {(figure: Figure) => HTMLElement} */
function figureTile(figure) {
  const guess = prediction().guesses[figureName(figure)]?.trim();
  const own = guess ? [make("em", {}, `you said ${guess}`)] : [];
  return make("li", {}, make("strong", {}, figure.value), make("span", {}, figureName(figure)), ...own);
}

/** @returns {void} */
function drawLesson() {
  if (!lessonRun) return;
  const { answer, outcome } = lessonRun.reply;
  const { isRevealed, reasoning } = prediction();
  const figures = outcome?.figures ?? [];
  const isAsking = Boolean(answer) && !isRevealed;
  part("prediction").hidden = !isAsking;
  part("prediction").classList.toggle("brief", isExploring);
  part("answer").hidden = part("ask-again").hidden = !answer || isAsking;
  part("results").hidden = isAsking && !isExploring;
  setText("answer-label", lessonRun.isChanged ? "With the lesson's own settings:" : "Answer:");
  setText("answer-text", isAsking ? "" : (answer ?? ""));
  setText("own-answer", reasoning.trim() && `You said: ${reasoning}`);
  find("reasoning", HTMLTextAreaElement).value = reasoning;
  if (!part("guesses").contains(document.activeElement)) part("guesses").replaceChildren(...figures.map(guessBox));
  part("figures").replaceChildren(...figures.map(figureTile));
}

/** @type {(reply: RunReply, isChanged: boolean) => void} */
export function showLesson(reply, isChanged) {
  lessonRun = { reply, isChanged };
  drawLesson();
}

/** @type {(is: boolean) => void} */
export function setExploring(is) {
  isExploring = is;
}

/** @returns {void} */
export function setUpLesson() {
  ifStorageIsAllowed(() => (predictions = JSON.parse(sessionStorage.getItem("predictions") ?? "{}")));
  const reasoning = find("reasoning", HTMLTextAreaElement);
  reasoning.oninput = () => predict({ reasoning: reasoning.value });
  /** @type {(isRevealed: boolean, focus: string) => void} */
  const reveal = (isRevealed, focus) => {
    isExploring = false;
    predict({ isRevealed });
    drawLesson();
    part(focus).focus({ preventScroll: true });
    part("main").scrollTo(0, 0);
  };
  part("prediction").onsubmit = (event) => {
    event.preventDefault();
    reveal(true, "answer");
  };
  part("ask-again").onclick = () => reveal(false, "reveal");
}
