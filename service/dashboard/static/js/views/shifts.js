// The shifts panel: which sensors have shifted against the others, with a chart of one of them.

import { axisFor } from "../angles.js";
import { h } from "../dom.js";
import { count, moment, rough, roughMoment, significant } from "../format.js";
import { frame, rangeOf } from "../plot.js";
import { locationButton, name, panel, quantityNamed, unit } from "./parts.js";

export function shifts(summary) {
  if (!summary.shifts) return null;
  const { count: all, first, charted } = summary.shifts;
  const isCharted = ({ location, quantity }) =>
    location === charted.location && quantity === charted.quantity;
  const items = first.map((shift) =>
    h(
      "li",
      { "data-key": JSON.stringify([shift.location, shift.quantity]), class: isCharted(shift) && "charted" },
      locationButton(shift.location, summary.quantities.length > 1 && { quantity: shift.quantity }),
      summary.quantities.length > 1 && [" (", name(shift.quantity), ")"],
      howShifted(shift, summary),
    ),
  );
  const words = h(
    "div",
    null,
    h("ul", null, items),
    all > first.length &&
      h(
        "p.detail",
        null,
        h("code", null, "GET /shifts"),
        ` lists these and ${count(all - first.length)} more.`,
      ),
    h(
      "p.detail",
      null,
      "A real local change looks the same as a faulty sensor, so check it on site. Then set its ",
      h("code", null, "serviced_at"),
      " to the time of the visit with ",
      h("code", null, "PUT /locations"),
      ", which clears this.",
    ),
  );
  const label = "The location's readings, and what the others say that it should read";
  const chart = h(
    "div",
    null,
    frame("comparison", label, quantityNamed(summary, charted.quantity)),
    h(
      "p.caption",
      null,
      h("span.key.own", null, name(charted.location)),
      h(
        "span.key.others",
        null,
        "expected from others, such as ",
        charted.neighbours.map((each, place) => [place > 0 && ", ", name(each)]),
      ),
    ),
  );
  return panel("shifts", "Shifted against the others", null, h("div.halves", null, words, chart));
}

/** The rest of a sentence that starts with the location's name. */
export function howShifted({ quantity, kind, since, size }, summary) {
  const described = quantityNamed(summary, quantity);
  const ways = described.isAngle ? ["further clockwise", "further anticlockwise"] : ["higher", "lower"];
  const amount = [significant(Math.abs(size), 2), unit(described), ` ${ways[size > 0 ? 0 : 1]}`];
  const when = roughMoment(since, summary.at);
  return kind === "drift"
    ? [` has drifted since about ${when}, and now reads `, h("strong", null, amount), " than expected."]
    : [" has read ", h("strong", null, amount), ` than expected since about ${when}.`];
}

/** The chart for plot.js. */
export function shiftChart(summary) {
  const { quantity, since, comparison } = summary.shifts.charted;
  const { isAngle } = quantityNamed(summary, quantity);
  const rows = comparison.filter((row) => !row.includes(null));
  const onAxis = isAngle ? axisFor(rows.map(([, own]) => own)) : (value) => value;
  const [own, others] = [1, 2].map((column) => rows.map((row) => [row[0], onAxis(row[column])]));
  const range = rangeOf([...own, ...others].map(([, value]) => value));
  const words = ([time, read, expected]) =>
    `${rough(read, range)} against ${rough(expected, range)} at ${moment(time)}`;
  return {
    isAngle,
    range,
    span: [rows[0][0], rows.at(-1)[0]],
    stops: own.map((point, place) => [...point, () => words(rows[place])]),
    paint(pen) {
      pen.shadeFrom(since, "shifted");
      pen.line(others, "muted");
      pen.line(own, "shifted");
    },
  };
}
