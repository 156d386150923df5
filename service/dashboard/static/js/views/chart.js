// The chart of one location: its readings, the estimates between them, its bands and its forecast.

import { arc, axisFor, unrolled } from "../angles.js";
import { asSent, moment } from "../format.js";
import { rangeOf } from "../plot.js";
import { chancesOf, placeFor, shownFor } from "./parts.js";

const MOST_LARGE_DOTS = 120;
/** The forecast may extend the value axis, on each side, by this many times the range of the past. */
const FORECAST_ROOM = 2;

const known = (rows) => rows.filter((row) => !row.includes(null));

export const hasChart = ({ line, estimates }) => line.readings.length + known(estimates).length > 0;

/** The chart for plot.js, in the units of its axes. `past` and `ahead` are lists of unbroken pieces. */
export function historyChart(history, { isAngle }) {
  const { line, at, unbelieved_times: unbelieved } = history;
  const [estimates, forecast] = [history.estimates, history.forecast].map(known);
  const anchors = line.readings.length ? line.readings : estimates;
  const onAxis = isAngle ? axisFor(anchors.map(([, value]) => value)) : (value) => value;
  const pieces = (rows) => (isAngle ? unrolled(rows, onAxis) : [rows]);
  const past = pieces(estimates);
  const ahead = forecast.length ? pieces([...estimates.slice(-1), ...forecast]) : [];
  const readings = line.readings.map(([time, value]) => [time, onAxis(value), !unbelieved.includes(time)]);
  const bands = history.bands.map(([start, end, ...ends]) => [
    start,
    end,
    ...(isAngle ? arc(...ends, onAxis) : ends),
  ]);
  const range = valueRange(readings, past.flat(), ahead.flat(), bands, line.status);
  const end = Math.max(anchors.at(-1)[0], estimates.at(-1)?.[0] ?? -Infinity);
  const last = forecast.at(-1)?.[0] ?? end;
  const stops = [
    ...(readings.length
      ? line.readings.map(readingStop(line))
      : estimates.map(estimateStop(line, "Estimate"))),
    ...forecast.map(estimateStop(line, "Forecast")),
  ];
  const chart = {
    isAngle,
    readings,
    past,
    ahead,
    bands,
    range,
    span: [Math.min(anchors[0][0], last - 10), last],
    thresholds: chancesOf(line)
      .map(({ threshold }) => onAxis(threshold))
      .filter((value) => range[0] <= value && value <= range[1]),
    now: estimates.length && end >= at && line.estimate !== null ? [end, onAxis(line.estimate)] : null,
    stops: stops.map(([time, value, words]) => [time, onAxis(value), words]),
  };
  return { ...chart, paint: (pen) => paint(pen, chart) };
}

const readingStop =
  (line) =>
  ([time, value]) => [time, value, () => `${asSent(value, placeFor(line))} at ${moment(time)}`];

const estimateStop =
  (line, label) =>
  ([time, ...figures]) => {
    const words = () => {
      const [estimate, low, high] = figures.map(shownFor(line));
      return `${label} ${estimate} (${low} to ${high}) at ${moment(time)}`;
    };
    return [time, figures[0], words];
  };

/**
 * The range of the value axis. It leaves out what would flatten the rest: readings that are not believed,
 * and the far ends of a very unsure forecast.
 */
function valueRange(readings, past, ahead, bands, status) {
  const believed = readings.filter(([, , isBelieved]) => isBelieved);
  const settledUntil = status === "suspect" ? readings.at(-1)?.[0] : Infinity;
  const settled = (rows) => rows.filter(([time]) => time < settledUntil);
  const figuresOf = (estimates) => settled(estimates).flatMap(([, ...figures]) => figures);
  const values = [
    ...(believed.length ? believed : readings).map(([, value]) => value),
    ...figuresOf(past),
    ...settled(bands).flatMap(([, , ...ends]) => ends),
  ];
  const [low, high] = rangeOf(values);
  const room = FORECAST_ROOM * (high - low);
  const forecast = figuresOf(ahead).map((value) => Math.min(Math.max(value, low - room), high + room));
  return rangeOf([...values, ...forecast]);
}

function paint(pen, { readings, past, ahead, bands, thresholds, span, now }) {
  if (ahead.length) pen.shadeFrom(ahead[0][0][0], "forecast");
  for (const [start, end, low, high] of bands) {
    const [bottom, top] = [low, high].map((value) => [start, end].map((time) => [time, value]));
    pen.area([...bottom, ...top.toReversed()], "band-fill");
    for (const edge of [bottom, top]) pen.line(edge, "band", { width: 1 });
  }
  for (const rows of [...past, ...ahead]) {
    const [lows, highs] = [2, 3].map((column) => rows.map((row) => [row[0], row[column]]));
    pen.area([...lows, ...highs.reverse()], "interval");
    pen.line(rows, "accent", { dashes: ahead.includes(rows) ? [2, 3] : [] });
  }
  for (const threshold of thresholds) {
    const ends = span.map((time) => [time, threshold]);
    pen.line(ends, "muted", { dashes: [5, 4] });
  }
  const radius = readings.length > MOST_LARGE_DOTS ? 1.3 : 2.7;
  const those = (believed) => readings.filter(([, , isBelieved]) => isBelieved === believed);
  pen.dots(those(true), "accent", radius);
  pen.dots(those(false), "suspect", radius);
  if (now) pen.dots([now], "ink", 4);
}
