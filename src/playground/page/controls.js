// The sliders and menus, as the engine describes them.

import { find, make } from "./dom.js";

/** What an empty value means. */
const UNSET = "as written";

/** @typedef {(path: string, value: string) => void} OnChange */
/** @typedef {{ row: HTMLElement, show: (control: Control) => void }} Widget */

/** @type {(control: Control, name: string, onChange: OnChange) => Widget} */
function menuFor({ path, label, help }, name, onChange) {
  const menu = make("select", { id: path, ariaLabel: name, onchange: () => onChange(path, menu.value) });
  return {
    row: make("div", { className: "control", title: help }, make("label", { htmlFor: path }, label), menu),
    show({ options, value }) {
      if (options.join() !== [...menu.options].map((option) => option.value).join()) menu.replaceChildren(...options.map((option) => new Option(option)));
      menu.value = value;
    },
  };
}

/** @type {(control: Control, name: string, onChange: OnChange) => Widget} */
function sliderFor({ path, label, help }, name, onChange) {
  /** @type {string[]} */
  let stops = [];
  const slider = make("input", { id: path, type: "range", ariaLabel: name });
  const exact = make("input", { id: `${path} exact`, type: "text", ariaLabel: `${name}, exact value`, placeholder: UNSET, spellcheck: false });
  let isTyping = false;
  slider.oninput = () => {
    exact.value = stops[slider.valueAsNumber];
    slider.ariaValueText = exact.value || UNSET;
    onChange(path, exact.value);
  };
  exact.oninput = () => (isTyping = true);
  exact.onblur = () => (isTyping = false);
  exact.onchange = () => {
    isTyping = false;
    onChange(path, exact.value.trim());
  };
  return {
    row: make("div", { className: "control", title: help }, make("label", { htmlFor: path }, label), slider, exact),
    show({ options, value }) {
      // New stops would move the thumb under the hand that drags it.
      if (!stops.includes(value)) stops = options;
      slider.max = String(stops.length - 1);
      slider.valueAsNumber = stops.indexOf(value);
      slider.ariaValueText = value || UNSET;
      if (!isTyping) exact.value = value;
    },
  };
}

/**
 * Gives the function that shows a scenario's controls. `text` is the scenario before their changes.
 * @param {OnChange} onChange
 * @returns {(sections: Section[] | null, text: string) => void}
 */
export function setUpControls(onChange) {
  const panel = find("controls", HTMLFieldSetElement);
  let shown = { layout: "", text: "" };
  /** @type {Map<string, Widget>} */
  let widgets = new Map();

  /** @type {(section: Section) => HTMLElement} */
  const build = ({ title, controls }) => {
    const rows = controls.map((control) => {
      const widget = (control.is_slider ? sliderFor : menuFor)(control, `${title}: ${control.label}`, onChange);
      widgets.set(control.path, widget);
      return widget.row;
    });
    return make("fieldset", {}, make("legend"), make("div"), ...rows);
  };

  return (sections, text) => {
    panel.disabled = !sections;
    if (!sections) return;
    const layout = JSON.stringify(sections.map(({ controls }) => controls.map(({ path, is_slider }) => [path, is_slider])));
    const focused = panel.contains(document.activeElement) ? document.activeElement?.id : undefined;
    if (layout !== shown.layout || text !== shown.text) {
      widgets = new Map();
      panel.replaceChildren(...sections.map(build));
      shown = { layout, text };
    }
    sections.forEach(({ title, notes, controls }, position) => {
      const [legend, above] = panel.children[position].children;
      legend.textContent = title;
      above.replaceChildren(...notes.map((note) => make("p", {}, note)));
      for (const control of controls) widgets.get(control.path)?.show(control);
    });
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  };
}
