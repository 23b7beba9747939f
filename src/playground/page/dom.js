// Typed ways to find and make elements.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/** @type {(id: string) => HTMLElement} */
export const part = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, since a screen reader announces each change.
 * @type {(id: string, text: string) => void}
 */
export const setText = (id, text) => {
  if (part(id).textContent !== text) part(id).textContent = text;
};

/**
 * A reply as a client would see it, and the reason for it.
 * @type {(story: Story) => HTMLElement[]}
 */
export const storyParts = (story) => [
  make("pre", { className: story.is_rejected ? "refusal" : "" }, [story.status, ...story.headers].join("\n")),
  make("p", {}, story.why),
];
