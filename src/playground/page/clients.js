// The table of every rejected client, which can be searched.

import { find, make, part, setText } from "./dom.js";

const FIRST_ROWS = 10;

/** @type {(rejected: Rejected, onPick: (client: string) => void) => void} */
export function showRejected({ policies, rows, note }, onPick) {
  const search = find("client-search", HTMLInputElement);
  /** @type {(count: number) => string} */
  const spelled = (count) => count.toLocaleString("en");
  /** @type {(row: Rejected["rows"][number]) => HTMLElement} */
  const line = ([name, counts]) => {
    const pick = make("button", { type: "button", title: "Show this client's attempts", onclick: () => onPick(name) }, name);
    const cells = counts.map((count) => make("td", {}, count ? count.map(spelled).join(" of ") : "none"));
    return make("tr", {}, make("th", { scope: "row" }, pick), ...cells);
  };
  let most = FIRST_ROWS;
  const draw = () => {
    const found = rows.filter(([name]) => name.toLowerCase().includes(search.value.trim().toLowerCase()));
    const shown = found.slice(0, most);
    const heads = policies.map((name) => make("th", { scope: "col" }, name));
    const head = make("thead", {}, make("tr", {}, make("th", { scope: "col", className: "label" }, "client"), ...heads));
    part("refused-table").replaceChildren(head, make("tbody", {}, ...shown.map(line)));
    setText("refused-count", `Each cell gives the rejected attempts, out of all. This shows ${spelled(shown.length)} of ${spelled(found.length)} clients. ${note}`);
    part("more-clients").hidden = shown.length === found.length;
  };
  part("refused").hidden = rows.length === 0;
  search.oninput = draw;
  part("more-clients").onclick = () => {
    most *= 10;
    draw();
  };
  draw();
}
