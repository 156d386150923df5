// Says when an element must not be updated, because the reader may be about to click it.

const RESTING_MS = 30_000;
const READING_MS = 5000;
const TOUCH = matchMedia("(hover: none)");

const shownAt = new WeakMap();
let activeAt = -Infinity;
for (const event of ["pointermove", "keydown"]) addEventListener(event, () => (activeAt = performance.now()));

/** Whether it has the pointer or the keyboard's focus. A pointer that has lain idle does not count. */
export function isAimedAt(element) {
  const aimed = (!TOUCH.matches && element.matches(":hover")) || element.matches(":has(:focus-visible)");
  return aimed && performance.now() - activeAt < RESTING_MS;
}

/** A touch screen has no hover, so there the element is updated only once every `READING_MS`. */
export function mustHold(element) {
  if (!TOUCH.matches) return isAimedAt(element);
  if (!shownAt.has(element)) shownAt.set(element, performance.now());
  const reading = performance.now() - shownAt.get(element) < READING_MS;
  if (!reading) shownAt.set(element, performance.now());
  return reading;
}
