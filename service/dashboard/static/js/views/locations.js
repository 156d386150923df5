// The list of locations, a page at a time, each with a timeline of its readings.

import { choices, choosing } from "../choices.js";
import { listRange, scale } from "../colour.js";
import { h } from "../dom.js";
import { pageSize } from "../feed.js";
import { count, duration, moment, percent, shortMoment, soon } from "../format.js";
import {
  BY_THRESHOLD,
  LIKELY,
  MEANINGS,
  badge,
  colourKey,
  interval,
  locationButton,
  menu,
  panel,
  shownFor,
  sides,
  total,
  unit,
} from "./parts.js";

const LONG_NAME = 24;
const ORDERS = [
  ["trouble", "Trouble first"],
  ["due", "Due first"],
  ["oldest", "Oldest first"],
  ["highest", "Highest first"],
  ["lowest", "Lowest first"],
];

/** Whether the list needs a column for when each node is due to report. */
const hasWakeUps = ({ next_wake: next, locations: lines }) =>
  next !== null || lines.some((line) => line.wake_at !== null);

export function locations(summary, selected) {
  const orders = ORDERS.filter(
    ([order]) => order !== "due" || order === choices.order || hasWakeUps(summary),
  );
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
    menu("order", "Order", orders, choices.order),
  );
  const colour = scale(summary.quantity, listRange(summary));
  const rows = summary.locations.map((line) => row(line, summary, colour, line.location === selected));
  const { network, quantity, find, status, order, offset } = choices;
  const listing = JSON.stringify([network, quantity, find, status, order, offset]);
  const hasLongNames = summary.locations.some((line) => line.location.length > LONG_NAME);
  const body = h("tbody", { "data-steady": true, "data-key": listing }, rows);
  return panel(
    "locations",
    ["Locations", filters(summary)],
    tools,
    rows.length
      ? h("div.scrolls", null, h("table", { class: hasLongNames && "long-names" }, head(summary), body))
      : h(
          "p.nothing",
          null,
          whyEmpty(summary),
          " ",
          h("button.link", choosing({ status: null, find: "" }), "Show all"),
        ),
    colourKey(summary.quantity, listRange(summary)),
    pager(summary),
    meanings(),
  );
}

function whyEmpty({ catching_up: catchingUp }) {
  const { status, find } = choices;
  const byThreshold = BY_THRESHOLD.includes(status);
  if (byThreshold && catchingUp) return "Not known until the estimates have caught up.";
  if (status === null) return ["No location has “", h("bdi", null, find), "” in its name."];
  const named = find.trim() && [" with “", h("bdi", null, find), "” in its name"];
  if (status === "warned") return ["No location", named, " has a warning of a crossing to come."];
  return ["No location", named, byThreshold ? ` is likely ${status} its threshold.` : ` is ${status}.`];
}

function filters(summary) {
  const chip = (status, label, amount) =>
    h(
      `button.chip.${status ?? "all"}`,
      { ...choosing({ status }), title: MEANINGS[status], "aria-pressed": String(choices.status === status) },
      amount === null ? `${label}: unknown` : `${count(amount)} ${label}`,
    );
  const present = [
    ...Object.entries(summary.counts).map(([status, amount]) => [status, status, amount]),
    ...sides(summary).map(({ side, count: likely }) => [side, `likely ${side}`, likely]),
    ["warned", "may cross", sides(summary).reduce((sum, { warned }) => sum + warned, 0)],
  ].filter(([status, , amount]) => amount !== 0 || status === choices.status);
  return h(
    "span.chips",
    null,
    chip(null, "all", total(summary)),
    present.map((each) => chip(...each)),
  );
}

/** Lists the meanings of the statuses, because a phone cannot show a badge's tooltip. */
function meanings() {
  const entries = Object.entries(MEANINGS).map(([status, meaning]) => [
    h("dt", null, badge(status)),
    h("dd", null, meaning),
  ]);
  return h(
    "details.meanings",
    { "data-key": "meanings" },
    h("summary", null, "What the statuses mean"),
    h("dl", null, entries),
  );
}

function head(summary) {
  const {
    at,
    readings_between: [since, until],
  } = summary;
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
      h("th.estimate", null, "Estimate", unit(summary.quantity)),
      h("th.interval", null, "90% interval"),
      sides(summary).map(({ side }) => h("th.chance", { "data-side": side }, chanceLabel(side, summary))),
      h("th.age", null, "Age"),
      hasWakeUps(summary) && h("th.due", null, "Due"),
      h(
        "th.polls",
        null,
        h(
          "div",
          null,
          h("span", null, ends[0]),
          until >= at && h("b", null, "Readings"),
          h("span", null, ends[1]),
        ),
      ),
    ),
  );
}

function row(line, summary, colour, selected) {
  const show = shownFor(line);
  return h(
    "tr",
    { "data-key": line.location, class: selected && "selected", ...choosing({ location: line.location }) },
    h("td.location", null, locationButton(line.location)),
    h("td.status", null, badge(line.status)),
    h("td.estimate", null, show(line.estimate), line.estimate !== null && unit(summary.quantity)),
    h("td.interval", null, interval(line)),
    sides(summary).map(({ side }) => chanceCell(line, side, summary)),
    line.age_seconds === null
      ? h("td.age.never", null, line.status !== "virtual" && "never")
      : h("td.age", null, duration(line.age_seconds)),
    hasWakeUps(summary) && dueCell(line, summary),
    h("td.polls", null, timeline(line, summary.readings_between, colour, show)),
  );
}

function dueCell({ wake_at: due }, { at }) {
  if (due === null) return h("td.due");
  return h(due > at ? "td.due" : "td.due.overdue", { title: moment(due) }, shortMoment(due));
}

/** With warnings, the list gives the chance over their whole span, which includes the present. */
const chanceLabel = (side, { quantity: { warnWithin } }) =>
  warnWithin ? `Chance\u00a0${side} within\u00a0${duration(warnWithin)}` : `Chance ${side}`;

function chanceCell(line, side, summary) {
  const chance = line[`chance_${side}`];
  const isWarned = line[`warned_${side}`];
  const tone = chance >= LIKELY ? `.${side}` : isWarned ? ".warned" : "";
  return h(
    `td.chance${tone}`,
    { "data-side": side, "data-label": chanceLabel(side, summary).toLowerCase() },
    percent(line[`chance_${side}_within`] ?? chance),
    isWarned && h("span.aside", null, " ", soon(line.crossing_at, summary.at)),
  );
}

function timeline({ readings, status, asked_at: unanswered }, [since, until], colour, show) {
  const x = (time) => `${(1 + (98 * (time - since)) / (until - since)).toFixed(2)}%`;
  const ticks = readings.map(([time, value]) =>
    h(
      "line",
      { x1: x(time), x2: x(time), y1: 5, y2: 17, stroke: colour(value) },
      h("title", null, `${show(value)} at ${moment(time)}`),
    ),
  );
  const lost = status === "silent" && [
    h("line.gap", { x1: x(readings.at(-1)?.[0] ?? since), x2: x(until), y1: 11, y2: 11 }),
    unanswered >= Math.max(since, readings.at(-1)?.[0] ?? since) &&
      h("svg", { x: x(Math.min(unanswered, until)), y: 11 }, h("path.miss", { d: "M-4-4l8 8m0-8l-8 8" })),
  ];
  return h("svg.timeline", { role: "img", "aria-label": `${readings.length} recent readings` }, ticks, lost);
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
