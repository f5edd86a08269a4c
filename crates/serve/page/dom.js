// Builds elements. Strings only ever become text nodes, so nothing that a cluster says can become markup.

/** @import { Trouble } from "./types.js" */
/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | (() => void)>} Attributes */

/**
 * A function is a listener for the event of that name, and `--name` is a CSS variable.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === false || value === null || value === undefined) continue;
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children.flat());
}

/** @type {(tag: keyof SVGElementTagNameMap, attributes?: Attributes, ...children: (Child | Child[])[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children.flat());

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/** Returns a function that focuses what has the focus now, or its successor by `data-key`, or else the part around it. */
export function focusKeeper() {
  const focused = document.activeElement;
  const [key, part] = [focused?.getAttribute("data-key"), focused?.closest("section, main")];
  return () => {
    const successor = key && part?.querySelector(`[data-key="${CSS.escape(key)}"]`);
    for (const candidate of [focused, successor, part, document.querySelector("main")]) {
      if (candidate instanceof HTMLElement) candidate.focus({ preventScroll: true });
      if (document.activeElement === candidate) return;
    }
  };
}

/**
 * Redraws only when `data` has changed, so that selections survive, and keeps the focus.
 * @param {HTMLElement} place
 * @param {unknown} data
 * @param {() => Child[]} build
 */
export function redraw(place, data, build) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(place) === text) return;
  drawnFrom.set(place, text);
  const returnFocus = place.contains(document.activeElement) && focusKeeper();
  const children = build();
  place.replaceChildren();
  filled(place, {}, children);
  if (returnFocus) returnFocus();
}

/** @param {string} word A state or a verdict. */
export const pill = (word) => html("span", { class: "pill", "data-state": word }, word);

/** @param {string} text */
export const tag = (text) => html("span", { class: "tag" }, text);

/**
 * For every message, since they set commands and names off with backticks. Never for what a user wrote.
 * @param {string} text
 */
export const prose = (text) =>
  text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));

/** @type {(title: string, hint: string | Node) => HTMLElement} */
export const empty = (title, hint) =>
  html(
    "div",
    { class: "empty" },
    html("strong", {}, prose(title)),
    html("p", {}, typeof hint === "string" ? prose(hint) : hint),
  );

/** @param {string} text */
export const loading = (text) => html("div", { class: "empty loading", role: "status" }, prose(text));

/** @type {(trouble: Trouble, state?: string, details?: Child[], buttons?: Child) => HTMLElement} */
export const notice = ({ cause, fix }, state = "failed", details = [], buttons = null) =>
  html(
    "div",
    { class: "notice", "data-state": state },
    html("p", { class: "cause" }, prose(cause)),
    details,
    fix && html("p", { class: "fix" }, html("b", {}, "Fix: "), prose(fix)),
    buttons,
  );

/** @type {(id: string, title: string, aside: Child, ...body: Child[]) => HTMLElement} */
export const panel = (id, title, aside, ...body) =>
  html(
    "section",
    { id, class: "panel", "aria-label": title, tabindex: -1 },
    html("header", {}, html("h2", {}, title), aside),
    body,
  );

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} value */
export const figure = (value) => Number((value ?? 0).toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 6 });

/** @param {number} seconds Since 1970. */
export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });

/** @param {string[]} names */
export const abridged = (names) =>
  names.length <= 4 ? names.join(", ") : `${names.slice(0, 3).join(", ")} and ${names.length - 3} more`;

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} key
 */
export function grouped(items, key) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(key(item));
    if (group) group.push(item);
    else groups.set(key(item), [item]);
  }
  return groups;
}
