// One page of locations, trouble first, each with a timeline of when it was polled.

import { choices, choosing } from "../choices.js";
import { scale } from "../colour.js";
import { h } from "../dom.js";
import { pageSize } from "../feed.js";
import { count, duration, figure, moment } from "../format.js";
import { MEANINGS, badge, colourKey, locationButton, menu, panel, total } from "./parts.js";

const ORDERS = [
  ["trouble", "Trouble first"],
  ["oldest", "Oldest first"],
  ["highest", "Highest first"],
  ["lowest", "Lowest first"],
];

export function locations(summary, selected) {
  const tools = h(
    "div.tools",
    null,
    h("input", {
      type: "search",
      "data-choice": "find",
      value: choices.find,
      maxlength: 200,
      placeholder: "Find",
      "aria-label": "Find a location",
    }),
    menu("order", "Order", ORDERS, choices.order),
  );
  const colour = scale(summary.value_range);
  const rows = summary.locations.map((line) => row(line, summary, colour, line.location === selected));
  return panel(
    "locations",
    ["Locations", filters(summary)],
    tools,
    rows.length
      ? h("table", null, head(summary), h("tbody", null, rows))
      : h("p.nothing", null, "No location matches."),
    !summary.map && colourKey(summary),
    pager(summary),
  );
}

function filters(summary) {
  const chip = (status, label, amount) =>
    h(
      `button.chip.${label}`,
      { ...choosing({ status }), title: MEANINGS[status], "aria-pressed": String(choices.status === status) },
      `${count(amount)} ${label}`,
    );
  const present = Object.entries(summary.counts).filter(
    ([status, amount]) => amount || status === choices.status,
  );
  return h(
    "span.chips",
    null,
    chip(null, "all", total(summary)),
    present.map(([status, amount]) => chip(status, status, amount)),
  );
}

function head({ polls_between: [since, until], at }) {
  const ends =
    until >= at
      ? [`${duration(until - since)} ago`, "now"]
      : [`${duration(until - since)} earlier`, moment(until)];
  return h(
    "thead",
    null,
    h(
      "tr",
      null,
      h("th.location", null, "Location"),
      h("th.status", null, "Status"),
      h("th.estimate", null, "Estimate"),
      h("th.interval", null, "90% interval"),
      h("th.age", null, "Age"),
      h(
        "th.polls",
        null,
        h(
          "div",
          null,
          h("span", null, ends[0]),
          until >= at && h("b", null, "Polled when"),
          h("span", null, ends[1]),
        ),
      ),
    ),
  );
}

function row(line, summary, colour, selected) {
  const show = (value) => figure(value, summary.resolution);
  return h(
    "tr",
    { "data-key": line.location, class: selected && "selected", ...choosing({ location: line.location }) },
    h("td.location", null, locationButton(line.location)),
    h("td.status", null, badge(line.status)),
    h("td.estimate", null, show(line.estimate)),
    h("td.interval", null, line.low === null ? "–" : `${show(line.low)} to ${show(line.high)}`),
    line.age_seconds === null
      ? h("td.age.never", null, "never")
      : h("td.age", null, duration(line.age_seconds)),
    h("td.polls", null, timeline(line, summary.polls_between, colour, show)),
  );
}

function timeline({ polls, unanswered_at: unanswered }, [since, until], colour, show) {
  const x = (time) => `${(1 + (98 * (time - since)) / (until - since)).toFixed(2)}%`;
  const ticks = polls.map(([time, value]) =>
    h(
      "line",
      { x1: x(time), x2: x(time), y1: 5, y2: 17, stroke: colour(value) },
      h("title", null, `${show(value)} at ${moment(time)}`),
    ),
  );
  const lost = unanswered !== null && [
    h("line.gap", { x1: x(polls.at(-1)?.[0] ?? since), x2: x(until), y1: 11, y2: 11 }),
    unanswered >= since &&
      h("svg", { x: x(Math.min(unanswered, until)), y: 11 }, h("path.miss", { d: "M-4-4l8 8m0-8l-8 8" })),
  ];
  return h("svg.timeline", { role: "img", "aria-label": `${polls.length} recent readings` }, ticks, lost);
}

function pager({ offset, matching, locations: shown }) {
  if (shown.length === matching) return null;
  const turn = (label, to, disabled) =>
    h("button.plain", { ...choosing({ offset: String(to) }), disabled }, label);
  return h(
    "footer.pager",
    null,
    h("span", null, `${count(offset + 1)}–${count(offset + shown.length)} of ${count(matching)}`),
    turn("Previous", Math.max(offset - pageSize(), 0), offset === 0),
    turn("Next", offset + pageSize(), offset + shown.length >= matching),
  );
}
