// The history panel: one location's figures, what is wrong with it, and the frame for its chart.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { asSent, duration, moment, percent, plural, rough, soon, unixSeconds } from "../format.js";
import { frame } from "../plot.js";
import { hasChart, historyChart } from "./chart.js";
import {
  CROSSES,
  MEANINGS,
  badge,
  chancesOf,
  hasPolls,
  interval,
  name,
  panel,
  placeFor,
  shownFor,
  unit,
} from "./parts.js";
import { howShifted } from "./shifts.js";

/** How far back the chart can go, in usual gaps between two readings. */
const SPANS = [25, 250, 2500];
const CLOCK_FAULTS = { stuck: "seems stuck", reset: "seems to have been reset", ahead: "runs ahead" };

export function history(summary) {
  const { line } = summary.history;
  const { quantity } = summary;
  const fact = (label, ...value) => h("div", null, h("dt", null, label), h("dd", null, value));
  const clock = wrongClock(line, summary);
  // If `late_time` is set, the wrong clock explains the status, and no other diagnosis is needed.
  const problem = line.late_time === null && diagnosis(line, summary);
  return panel(
    "history",
    [name(line.location), badge(line.status)],
    spans(summary),
    problem && h(`p.diagnosis.${line.status}`, { "data-key": "diagnosis" }, problem),
    clock && h("p.diagnosis.suspect", { "data-key": "clock" }, clock),
    warning(line, summary),
    shift(line, summary),
    h(
      "dl.facts",
      { "data-key": "facts" },
      fact("Estimate", shownFor(line)(line.estimate), line.estimate !== null && unit(quantity)),
      fact("90% interval", interval(line)),
      line.status !== "virtual" &&
        fact(
          "Last reading",
          asSent(line.value, placeFor(line)),
          line.value !== null && [
            unit(quantity),
            h("span.aside", null, ` · ${duration(line.age_seconds)} ago`),
          ],
        ),
      chancesOf(line).map(({ side, threshold, chance, chanceWithin }) =>
        fact(
          [`Chance ${side} ${asSent(threshold)}`, unit(quantity)],
          percent(chance),
          quantity.warnWithin > 0 && [
            h("span.aside", null, " now, "),
            percent(chanceWithin),
            h("span.aside", null, ` within ${duration(quantity.warnWithin)}`),
          ],
        ),
      ),
    ),
    hasChart(summary.history)
      ? chart(historyChart(summary.history, quantity))
      : h("p.nothing", null, whyNoChart(line, summary)),
    reporting(line, quantity),
    ranking(line, summary),
  );
}

function whyNoChart({ value, status, hand_outs: polls }, { quantity, kinds }) {
  if (value !== null) return "Its readings are older than the kept history.";
  if (status !== "virtual") return `No reading yet${polls ? `, after ${plural(polls, "poll")}` : ""}.`;
  return kinds[quantity.name] === "total"
    ? "A meter's total cannot be estimated from others."
    : "No estimate yet.";
}

/** The chart's frame and its legend. */
function chart({ isAngle, readings, past, ahead, bands, now, thresholds }) {
  return [
    frame("chart", "The location's readings, estimates and forecast over time", { isAngle }),
    h(
      "p.caption",
      { "data-key": "caption" },
      readings.length > 0 && h("span.key.reading", null, "readings"),
      readings.some(([, , isBelieved]) => !isBelieved) && h("span.key.reading.suspect", null, "not believed"),
      past.flat().length > 0 && h("span.key.estimated", null, "estimate and 90% interval"),
      bands.length > 0 && h("span.key.band", null, "band: no report while inside"),
      now && h("span.key.present", null, "now"),
      ahead.length > 0 && h("span.key.forecast", null, "forecast, from the sensors alone"),
      thresholds.length > 0 && h("span.key.threshold", null, "threshold"),
    ),
  ];
}

function warning(line, { at, quantity }) {
  const coming = chancesOf(line).find(({ isWarned }) => isWarned);
  if (!coming) return null;
  const limit = [asSent(coming.threshold), unit(quantity)];
  const words = [`May ${CROSSES[coming.side]} `, limit, ` ${soon(line.crossing_at, at)}.`];
  return h("p.warning.warned", { "data-key": "warning" }, words);
}

function shift({ location }, summary) {
  const found = summary.shifts?.first.find(
    (each) => each.location === location && each.quantity === summary.quantity.name,
  );
  return found && h("p.warning.shifted", { "data-key": "shift" }, "It", howShifted(found, summary));
}

/** How a node that reports on change decides when to. */
function reporting({ watches, deadband, heartbeat_seconds: heartbeat }, quantity) {
  const words = watches
    ? "It watches: it keeps measuring while its radio sleeps, and reports when it leaves the band it was sent."
    : deadband > 0 && [
        `It reports on change: when it moves by its deadband of ${asSent(Number(deadband.toPrecision(3)))}`,
        unit(quantity),
        heartbeat === null ? "." : `, and at its heartbeat, at least every ${duration(heartbeat)}.`,
      ];
  return words && h("p.hint", { "data-key": "reporting" }, words);
}

function wrongClock({ location, late_time: lateTime }, { clock_faults: faults }) {
  const found = faults.find((each) => each.location === location);
  const stamp = found ? unixSeconds(found.stamped) : lateTime;
  const how = found ? `, which ${CLOCK_FAULTS[found.fault]}` : "";
  return stamp !== null && `It answers with readings stamped ${moment(stamp)}: check its clock${how}.`;
}

/** What its status means for this location, in words; nothing if it is well. */
function diagnosis(line, summary) {
  const value = asSent(line.value, placeFor(line));
  return {
    silent: () => silence(line, summary),
    stuck: () => `Keeps reading ${value} while the others move.`,
    suspect: () => `Read ${value}, which is not believed until a second reading confirms it.`,
    stale: () => `Unread for ${duration(line.age_seconds)}, far longer than usual.`,
    overdue: () => wakeUp(line, summary.at),
    asleep: () => wakeUp(line, summary.at),
    watching: () => `Reports by ${moment(line.wake_at)}, ${duration(line.wake_at - summary.at)} from now.`,
    virtual: () =>
      "A virtual sensor: nothing is measured here. It is estimated from the locations around it.",
    new: () => line.estimate !== null && "Not read yet, so it is estimated from the locations around it.",
    disabled: () => `${MEANINGS.disabled}.`,
  }[line.status]?.();
}

/** Explains a `silent` status: the sensor sent an unusable value, sent no value, or did not answer. */
function silence(line, summary) {
  const { at, quantity, rejections } = summary;
  const isPolled = line.wake_at === null && hasPolls(summary);
  const { unusable_value: sent, age_seconds: age, asked_at: asked, no_answer_time: reported } = line;
  const readAt = at - (age ?? Infinity);
  const heardAt = reported ?? readAt;
  const rejection = rejections.find(
    ({ time, location }) => location === line.location && unixSeconds(time) > heardAt + 1,
  );
  const ago = (time) => `${duration(at - time)} ago`;
  return [
    sent !== null && `Sent ${asSent(sent)}, which ${whyUnusable(sent, quantity)}. `,
    sent === null && reported !== null && noValue(ago(reported), isPolled),
    reported === null && (age === null ? "Has never answered. " : `No answer for ${duration(age)}. `),
    line.wake_at !== null
      ? wakeUp(line, at)
      : asked !== null && asked > heardAt + 1 && `Last polled ${ago(asked)}.`,
    rejection && [" What it sent was rejected: ", h("bdi", null, rejection.reason)],
  ];
}

/** If the location is polled, its gateway may have sent the null, so the device itself may be dead. */
const noValue = (when, isPolled) =>
  isPolled ? `Gave no value when polled ${when}. ` : `Its last report, ${when}, had no value. `;

function wakeUp({ wake_at: due }, at) {
  return due > at
    ? `Sleeps until ${moment(due)}, ${duration(due - at)} from now.`
    : `Was due at ${moment(due)}, ${duration(at - due)} ago, and has not reported.`;
}

function whyUnusable(value, { valid_range: range, missing_values: codes }) {
  const [low, high] = range ?? [null, null];
  if (codes.includes(value)) return "is one of missing_values";
  if (low !== null && value < low) return `is below valid_range, whose lowest is ${asSent(low)}`;
  if (high !== null && value > high) return `is above valid_range, whose highest is ${asSent(high)}`;
  return "the settings ruled out at the time";
}

function ranking({ location }, { next, value_range: range }) {
  const pick = next.find((each) => each.location === location && each.score !== null);
  const figures =
    pick && `Next to poll, with score ${pick.score.toPrecision(3)}, EVAR ${rough(pick.evar, range)}`;
  return h("p.caption.ranking", { "data-key": "ranking" }, figures);
}

function spans({ usual_gap: usualGap, history: { gap } }) {
  return (
    usualGap &&
    h(
      "span.chips",
      null,
      SPANS.map((gaps) =>
        h(
          "button.chip",
          {
            ...choosing({ gaps: String(gaps) }),
            "aria-pressed": String(choices.gaps === String(gaps)),
          },
          duration(gaps * gap),
        ),
      ),
    )
  );
}
