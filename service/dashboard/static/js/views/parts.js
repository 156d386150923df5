// Small pieces that several panels share.

import { choosing } from "../choices.js";
import { scale } from "../colour.js";
import { h } from "../dom.js";
import { count, figure, firstPlace, placeOf, rough } from "../format.js";

export const TROUBLE = ["silent", "stuck", "suspect", "stale"];
export const SIDES = ["above", "below"];
/** The filters of the list that depend on a threshold. */
export const BY_THRESHOLD = [...SIDES, "warned"];
export const CROSSES = { above: "rise above", below: "fall below" };
export const LIKELY = 0.5;
export const MEANINGS = {
  silent: "Gave no usable answer when it was polled or due",
  stuck: "Repeats one value while the others move",
  suspect: "Gave an unlikely reading that is not confirmed yet",
  stale: "Has gone unread for far longer than usual",
  overdue: "Is past its wake-up time and has not reported yet",
  new: "Has not been read yet",
  ok: "Answers as expected",
  watching: "Is ok, and reports as soon as it leaves its band",
  asleep: "Is ok, and is not polled until it wakes",
  virtual: "Has no sensor, and is estimated from the locations around it",
  disabled: "Is never polled",
};

/** Whether any gateway has asked for a schedule. */
export const hasPolls = ({ gateways }) => gateways.some((each) => each.asked_at !== null);

export const total = (summary) => Object.values(summary.counts).reduce((sum, each) => sum + each);
export const troubleCount = (summary) => TROUBLE.reduce((sum, status) => sum + summary.health[status], 0);

export const quantityNamed = ({ quantities }, wanted) => quantities.find((each) => each.name === wanted);

/** The thresholds of the quantity that is shown. */
export const sides = ({ crossings, quantity }) => crossings.filter((each) => each.quantity === quantity.name);

/** A location's thresholds, each with its chance of being beyond it now, and within the warning's span. */
export const chancesOf = (line) =>
  SIDES.filter((side) => line[side] !== null).map((side) => ({
    side,
    threshold: line[side],
    chance: line[`chance_${side}`],
    chanceWithin: line[`chance_${side}_within`],
    isWarned: line[`warned_${side}`],
  }));

/** A user's text, shown in full. <bdi> stops right-to-left marks in it from reordering the text around it. */
export const name = (text) => h("bdi.name", null, text);

export const unit = (quantity) => quantity.unit !== null && h("bdi.unit", null, quantity.unit);

export const locationButton = (location, also) =>
  h("button.link", choosing({ location, ...also }), name(location));

/** The place of the last digit to show. It is per location, as one may read 80 and another 0.43. */
export function placeFor({ readings = [], value, low, high }) {
  if (readings.length) return placeOf(readings.map(([, each]) => each));
  // With no sensor to say how many digits matter, the interval does.
  return value === null && high > low ? firstPlace(high / 2 - low / 2) - 1 : placeOf([value ?? 0]);
}

export function shownFor(line) {
  const place = placeFor(line);
  return (value) => figure(value, place);
}

/** Only an angle's interval can have `low` above `high`. */
export function interval(line) {
  if (line.low === null) return "–";
  return [
    [line.low, line.high].map(shownFor(line)).join(" to "),
    line.low > line.high && h("span.aside", null, " across north"),
  ];
}

export const badge = (status) => h(`span.badge.${status}`, { title: MEANINGS[status] }, status);

export function panel(id, heading, tools, ...body) {
  return h("section.panel", { id, "data-key": id }, h("header", null, h("h2", null, heading), tools), body);
}

/** A menu of [value, label] pairs that sets one choice. */
export function menu(choice, label, options, chosen) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "data-choice": choice, "aria-label": label }, items);
}

/** A stacked bar of [CSS class, amount] pairs. Each part has a minimum width, so that 1 in 10,000 shows. */
export function bar(label, parts) {
  const whole = parts.reduce((sum, [, amount]) => sum + amount, 0);
  const shown = parts.map(([kind, amount]) => [kind, amount && Math.max(amount / whole, 0.008)]);
  const width = shown.reduce((sum, [, share]) => sum + share, 0);
  let x = 0;
  const pieces = shown.map(([kind, share]) =>
    h(`rect.${kind}`, { x: (x += share) - share, width: share, height: 1 }),
  );
  return h(
    "svg.bar",
    { viewBox: `0 0 ${width} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    pieces,
  );
}

export function colourKey(quantity, range) {
  if (!range) return null;
  const colour = scale(quantity, range);
  const valueAt = (x) => range[0] * (1 - x / 23) + range[1] * (x / 23);
  const steps = Array.from({ length: 24 }, (_, x) =>
    h("rect", { x, width: 1.5, height: 1, fill: colour(valueAt(x)) }),
  );
  const ramp = h("svg", { viewBox: "0 0 24 1", preserveAspectRatio: "none", "aria-hidden": "true" }, steps);
  return h("span.colour-key", null, rough(range[0], range), ramp, rough(range[1], range), unit(quantity));
}

/** The "and 3 more" after a few names. A click lists all the locations that match `filter`. */
export const more = (rest, filter) =>
  rest > 0 && [" and ", h("button.link.more", choosing({ ...filter, find: "" }), `${count(rest)} more`)];
