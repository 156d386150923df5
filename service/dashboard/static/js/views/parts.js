// Small pieces that several panels share.

import { choosing } from "../choices.js";
import { scale } from "../colour.js";
import { h } from "../dom.js";
import { count, duration, figure, moment } from "../format.js";

export const TROUBLE = ["silent", "stuck", "suspect", "stale"];
export const MEANINGS = {
  silent: "Was polled and gave no usable answer",
  stuck: "Repeats one value while the others move",
  suspect: "Gave a wild reading that awaits confirmation",
  stale: "Has gone unread for far longer than usual",
  new: "Has not been read yet",
  ok: "Answers as expected",
  disabled: "Is never handed out",
};

export const total = (summary) => Object.values(summary.counts).reduce((sum, each) => sum + each);
export const troubleCount = (summary) => TROUBLE.reduce((sum, status) => sum + summary.counts[status], 0);

/** A user's text, isolated so that right-to-left marks in it cannot reorder its neighbours. */
export const name = (text) => h("bdi.name", { title: text }, text);

export const locationButton = (location) => h("button.link", choosing({ location }), name(location));

export const badge = (status) => h(`span.badge.${status}`, { title: MEANINGS[status] }, status);

export function panel(id, heading, tools, ...body) {
  return h("section.panel", { id, "data-key": id }, h("header", null, h("h2", null, heading), tools), body);
}

/** A menu of [value, label] pairs that sets one choice. */
export function menu(choice, label, options, chosen) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "data-choice": choice, "aria-label": label }, items);
}

/** Shares of a whole, as [class, amount] pairs. One in 10,000 still shows. */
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

export function colourKey({ value_range: range, resolution }) {
  if (!range) return null;
  const colour = scale([0, 23]);
  const steps = Array.from({ length: 24 }, (_, x) =>
    h("rect", { x, width: 1.5, height: 1, fill: colour(x) }),
  );
  const ramp = h("svg", { viewBox: "0 0 24 1", preserveAspectRatio: "none", "aria-hidden": "true" }, steps);
  return h("span.colour-key", null, figure(range[0], resolution), ramp, figure(range[1], resolution));
}

/** What is wrong with a location, in a sentence; null if nothing is. */
export function diagnosis(line, { at, resolution }) {
  const value = figure(line.value, resolution);
  const found = {
    silent: () =>
      `${line.age_seconds === null ? "Has never answered" : `No answer for ${duration(line.age_seconds)}`}; ` +
      `last tried ${duration(at - line.unanswered_at)} ago.`,
    stuck: () => `Keeps reading ${value} while the others move.`,
    suspect: () => `Read ${value}, which is not believed until a second reading confirms it.`,
    stale: () => `Unread for ${duration(line.age_seconds)}, far longer than usual.`,
  }[line.status]?.();
  return line.late_time === null
    ? (found ?? null)
    : `It answers with readings stamped ${moment(line.late_time)}: check its clock.`;
}

export const more = (shown, all) => all > shown && ` and ${count(all - shown)} more`;
