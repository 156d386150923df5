// The history panel: one location's figures, what is wrong with it, and the frame for its chart.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { asSent, duration, moment, percent, plural, rough, unixSeconds } from "../format.js";
import { figuresFor } from "./chart.js";
import { MEANINGS, badge, chancesOf, interval, name, panel, placeFor, shownFor, unit } from "./parts.js";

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
    h(
      "dl.facts",
      { "data-key": "facts" },
      fact("Estimate", shownFor(line)(line.estimate), line.estimate !== null && unit(quantity)),
      fact("90% interval", interval(line)),
      fact(
        "Last reading",
        asSent(line.value, placeFor(line)),
        line.value !== null && [
          unit(quantity),
          h("span.aside", null, ` · ${duration(line.age_seconds)} ago`),
        ],
      ),
      chancesOf(line).map(({ side, threshold, chance }) =>
        fact([`Chance ${side} ${asSent(threshold)}`, unit(quantity)], percent(chance)),
      ),
    ),
    line.readings.length
      ? chart(figuresFor(summary.history, quantity))
      : h(
          "p.nothing",
          null,
          line.value !== null
            ? "Its readings are older than the kept history."
            : `No reading yet${line.hand_outs ? `, after ${plural(line.hand_outs, "poll")}` : ""}.`,
        ),
    ranking(line, summary),
  );
}

/** The frame that chart.js draws in, and the chart's legend. */
function chart({ isAngle, readings, pieces, now, thresholds }) {
  return [
    h("div", {
      id: "chart",
      "data-key": isAngle ? "chart of angles" : "chart",
      "data-own": true,
      role: "img",
      "aria-label": "The location's readings over time",
    }),
    h(
      "p.caption",
      { "data-key": "caption" },
      h("span.key.reading", null, "readings"),
      readings.some(([, , isBelieved]) => !isBelieved) && h("span.key.reading.suspect", null, "not believed"),
      pieces.flat().length > 0 && h("span.key.band", null, "estimate and 90% interval"),
      now && h("span.key.present", null, "now"),
      thresholds.length > 0 && h("span.key.threshold", null, "threshold"),
    ),
  ];
}

function wrongClock({ location, late_time: lateTime }, { clock_faults: faults }) {
  const found = faults.find((each) => each.location === location);
  const stamp = found ? unixSeconds(found.stamped) : lateTime;
  const how = found ? `, which ${CLOCK_FAULTS[found.fault]}` : "";
  return stamp !== null && `It answers with readings stamped ${moment(stamp)}: check its clock${how}.`;
}

/** What its status means for this location, in words; nothing if it is well or has not been read. */
function diagnosis(line, summary) {
  const value = asSent(line.value, placeFor(line));
  return {
    silent: () => silence(line, summary),
    stuck: () => `Keeps reading ${value} while the others move.`,
    suspect: () => `Read ${value}, which is not believed until a second reading confirms it.`,
    stale: () => `Unread for ${duration(line.age_seconds)}, far longer than usual.`,
    overdue: () => wakeUp(line, summary.at),
    asleep: () => wakeUp(line, summary.at),
    disabled: () => `${MEANINGS.disabled}.`,
  }[line.status]?.();
}

/** Explains a `silent` status: the sensor sent an unusable value, sent no value, or did not answer. */
function silence(line, { at, quantity, rejections, gateways }) {
  const isPolled = line.wake_at === null && gateways.some((each) => each.asked_at !== null);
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

function spans({ usual_gap: gap }) {
  return (
    gap &&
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
