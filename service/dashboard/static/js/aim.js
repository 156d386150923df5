// Keeps what the reader is about to click from changing. A pointer that rests is aiming no longer.

const RESTING_MS = 30_000;
const READING_MS = 5000;
const TOUCH = matchMedia("(hover: none)");

const shownAt = new WeakMap();
let activeAt = -Infinity;
for (const event of ["pointermove", "keydown"]) addEventListener(event, () => (activeAt = performance.now()));

export function isAimedAt(element) {
  const aimed = (!TOUCH.matches && element.matches(":hover")) || element.matches(":has(:focus-visible)");
  return aimed && performance.now() - activeAt < RESTING_MS;
}

/** A finger gives no warning, so on a touch screen there is always time to read and tap. */
export function mustHold(element) {
  if (!TOUCH.matches) return isAimedAt(element);
  if (!shownAt.has(element)) shownAt.set(element, performance.now());
  const reading = performance.now() - shownAt.get(element) < READING_MS;
  if (!reading) shownAt.set(element, performance.now());
  return reading;
}
