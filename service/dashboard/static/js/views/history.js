// One location: what it reads, what is wrong with it, and the frame of its chart.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { duration, figure, plural } from "../format.js";
import { badge, diagnosis, name, panel } from "./parts.js";

const SPANS = [25, 250, 2500];

export function history(summary, track) {
  if (!track)
    return panel("history", "History", null, h("p.nothing", null, "Pick a location to see its readings."));
  const { line } = track;
  const show = (value) => figure(value, summary.resolution);
  const fact = (label, value) => h("div", null, h("dt", null, label), h("dd", null, value));
  const problem = diagnosis(line, summary);
  return panel(
    "history",
    [name(line.location), badge(line.status)],
    spans(summary),
    problem && h(`p.diagnosis.${line.status}`, { "data-key": "diagnosis" }, problem),
    h(
      "dl.facts",
      { "data-key": "facts" },
      fact("Estimate", show(line.estimate)),
      fact("90% interval", line.low === null ? "–" : `${show(line.low)} to ${show(line.high)}`),
      fact(
        "Last reading",
        line.value === null
          ? "–"
          : [show(line.value), h("span.aside", null, ` ${duration(line.age_seconds)} ago`)],
      ),
    ),
    line.polls.length
      ? [
          h("div", {
            id: "chart",
            "data-key": "chart",
            "data-own": true,
            role: "img",
            "aria-label": "The location's readings over time",
          }),
          h(
            "p.caption",
            { "data-key": "caption" },
            h("span.key.reading", null, track.thinned ? "highs and lows" : "readings"),
            h("span.key.band", null, "likely range while unread"),
            isPresentInView(track) && h("span.key.present", null, "estimate now"),
          ),
        ]
      : h(
          "p.nothing",
          null,
          track.readings
            ? "Its readings are older than the kept history."
            : `No reading yet${track.hand_outs ? `, after ${plural(track.hand_outs, "hand-out")}` : ""}.`,
        ),
  );
}

/** Years of silence on the axis would squeeze the readings into a line. */
export function isPresentInView({ at, line: { polls, estimate } }) {
  return estimate !== null && at - polls.at(-1)[0] <= Math.max(3 * (polls.at(-1)[0] - polls[0][0]), 600);
}

function spans({ cycle_seconds: cycle }) {
  return (
    cycle &&
    h(
      "span.chips",
      null,
      SPANS.map((cycles) =>
        h(
          "button.chip",
          {
            ...choosing({ cycles: String(cycles) }),
            "aria-pressed": String(choices.cycles === String(cycles)),
          },
          duration(cycles * cycle),
        ),
      ),
    )
  );
}
