// Builds elements, and updates the page in place so that focus, hover and selection survive.
// Strings only ever become text nodes or attribute values, never markup.

import { isAimedAt, mustHold } from "./hold-still.js";

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "g", "circle", "line", "path", "rect", "text", "title"]);

/** Builds an element, as in h("p.note", {title: "…"}, "text", child). False and null are skipped. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isGiven));
  return element;
}

/**
 * Makes the children of `parent` match `wanted`, pairing old and new ones by their `data-key`.
 * These attributes limit the update of an element:
 * - `data-own`: it is never updated, because other code draws in it.
 * - `data-hold`: it is not updated while the reader may be about to click it.
 * - `data-steady`: its children are updated, but not reordered while the reader points at it.
 */
export function patch(parent, wanted) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.filter(keyOf).map((node) => [keyOf(node), node]));
  const unkeyed = present.filter((node) => !keyOf(node));
  const kept = wanted.map((node) => {
    const old = keyOf(node) ? keyed.get(keyOf(node)) : unkeyed.shift();
    return old?.nodeName === node.nodeName ? update(old, node) : node;
  });
  const staying = new Set(kept);
  for (const node of present) if (!staying.has(node)) node.remove();
  let cursor = parent.firstChild;
  for (const node of kept) {
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function update(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  if (old.hasAttribute("data-own")) return old;
  if (old.hasAttribute("data-hold") && old.toggleAttribute("data-held", mustHold(old))) return old;
  // Whether a <details> is open is the reader's choice.
  if (old.nodeName === "DETAILS") node.open = old.open;
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const chosen = node.dataset.choice ? node.value : null;
  const steady = old.hasAttribute("data-steady") && isAimedAt(old);
  patch(old, steady ? inPresentOrder(old, [...node.childNodes]) : [...node.childNodes]);
  if (chosen !== null && old !== document.activeElement && old.value !== chosen) old.value = chosen;
  return old;
}

/** Orders `wanted` so that children already shown keep their positions. New ones fill the others. */
function inPresentOrder(parent, wanted) {
  const places = [...parent.childNodes].map(keyOf);
  const newcomers = wanted.filter((node) => !places.includes(keyOf(node)));
  const placed = places.map((key) => wanted.find((node) => keyOf(node) === key) ?? newcomers.shift());
  return [...placed, ...newcomers].filter(isGiven);
}

const keyOf = (node) => node.dataset?.key;
const isGiven = (value) => value !== null && value !== undefined && value !== false;
