// Draws a location's readings, and the estimates between them, with uPlot.

import { axisFor, bearing, unrolled } from "../angles.js";
import { h } from "../dom.js";
import { asSent, figure, lastPlace, moment } from "../format.js";
import { chancesOf, placeFor } from "./parts.js";

const MOST_LARGE_DOTS = 120;
const PLOTTABLE = 1e100;
const ANGLE_TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 45, 90, 180];

let plot = null;
let shown = null;

export function drawChart(frame, summary) {
  if (plot && plot.root.parentNode !== frame) {
    plot.destroy();
    plot = null;
  }
  if (!frame) return;
  shown = figuresFor(summary.history, summary.quantity);
  const { readings } = shown;
  const size = { width: frame.clientWidth, height: frame.clientHeight };
  const data = [readings.map(([time]) => time), readings.map(([, value]) => inView(value))];
  plot ??= new uPlot({ ...size, ...options() }, data, frame);
  plot.setSize(size);
  plot.setData(data);
}

/** Everything to draw, in the units of the chart's axes. `pieces` are the unbroken parts of the band. */
export function figuresFor({ line, band, at, unbelieved_times: unbelieved }, { isAngle }) {
  const onAxis = isAngle ? axisFor(line.readings.map(([, value]) => value)) : (value) => value;
  const known = band.filter((each) => !each.includes(null));
  const pieces = isAngle ? unrolled(known, onAxis) : [known];
  const readings = line.readings.map(([time, value]) => [time, onAxis(value), !unbelieved.includes(time)]);
  const range = valueRange(readings, pieces.flat(), line.status);
  const thresholds = chancesOf(line)
    .map(({ threshold }) => onAxis(threshold))
    .filter((value) => range[0] <= value && value <= range[1]);
  const end = Math.max(readings.at(-1)[0], known.at(-1)?.[0] ?? -Infinity);
  const now = known.length && end >= at && line.estimate !== null ? [end, onAxis(line.estimate)] : null;
  return {
    line,
    isAngle,
    readings,
    pieces,
    range,
    thresholds,
    now,
    span: [Math.min(readings[0][0], end - 10), end],
  };
}

const token = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const bounded = (value) => Math.min(Math.max(value, -PLOTTABLE), PLOTTABLE);
const inView = (value) => Math.min(Math.max(value, shown.range[0]), shown.range[1]);

function options() {
  const axis = { stroke: token("muted"), font: `11px ${token("sans")()}`, ticks: { show: false }, gap: 4 };
  const tip = h("div.tip");
  return {
    legend: { show: false },
    padding: [10, 20, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: { x: { range: () => shown.span }, y: { range: () => shown.range } },
    axes: [
      { ...axis, grid: { show: false }, size: 24, space: 68, values: timeLabels },
      {
        ...axis,
        grid: { stroke: token("line"), width: 1 },
        space: 34,
        values: valueLabels,
        size: labelWidth,
        ...(shown.isAngle && { incrs: ANGLE_TICKS }),
      },
    ],
    series: [{}, { stroke: token("accent"), paths: () => null, points: { show: false } }],
    hooks: {
      init: [(chart) => chart.over.append(tip)],
      draw: [drawModel, drawDots],
      setCursor: [
        ({ cursor }) => {
          const [time, value] = shown.line.readings[cursor.idx] ?? [];
          tip.textContent = time ? `${asSent(value, placeFor(shown.line))} at ${moment(time)}` : "";
        },
      ],
    },
  };
}

/** The range of the value axis. Outliers are drawn at its edge, so that they do not flatten the rest. */
function valueRange(readings, band, status) {
  const believed = readings.filter(([, , isBelieved]) => isBelieved);
  const settled = status === "suspect" ? band.filter(([time]) => time < readings.at(-1)[0]) : band;
  const values = [
    ...(believed.length ? believed : readings).map(([, value]) => value),
    ...settled.flatMap(([, ...each]) => each),
  ].map(bounded);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = Math.max(0.06 * (high - low), 1e-9 * Math.abs(high)) || 1;
  return [low - room, high + room];
}

function timeLabels(_chart, times, _axis, _space, step) {
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const day = { day: "numeric", month: "short" };
  const month = { month: "short", year: "numeric" };
  const format =
    step < 60 ? { ...clock, second: "2-digit" } : step < 86_400 ? clock : step < 28 * 86_400 ? day : month;
  return times.map((time) => {
    const date = new Date(time * 1000);
    const midnight = format === clock && !date.getHours() && !date.getMinutes();
    return date.toLocaleString(undefined, midnight ? day : format);
  });
}

const valueLabels = (_chart, values, _axis, _space, step) =>
  values.map((value) =>
    figure(shown.isAngle ? bearing(value) : value, lastPlace(Number(step.toPrecision(2)))),
  );
const labelWidth = (_chart, labels) => 12 + 7 * Math.max(2, ...(labels ?? []).map((label) => label.length));
const point = (chart, time, value) => [
  chart.valToPos(time, "x", true),
  chart.valToPos(bounded(value), "y", true),
];

/** Draws the band of 90% intervals, the line of estimates, and any threshold. */
function drawModel(chart) {
  const { ctx, bbox } = chart;
  const trace = (points) => {
    ctx.beginPath();
    for (const [time, value] of points) ctx.lineTo(...point(chart, time, value));
  };
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.fillStyle = token("band")();
  Object.assign(ctx, { strokeStyle: token("accent")(), lineWidth: 1.5 * uPlot.pxRatio, lineJoin: "round" });
  for (const band of shown.pieces) {
    const lows = band.map(([time, , low]) => [time, low]);
    const highs = band.map(([time, , , high]) => [time, high]);
    trace([...lows, ...highs.reverse()]);
    ctx.fill();
    trace(band);
    ctx.stroke();
  }
  ctx.strokeStyle = token("muted")();
  ctx.setLineDash([5 * uPlot.pxRatio, 4 * uPlot.pxRatio]);
  for (const threshold of shown.thresholds) {
    trace(shown.span.map((time) => [time, threshold]));
    ctx.stroke();
  }
  ctx.restore();
}

function drawDots(chart) {
  const { readings, now } = shown;
  const { ctx } = chart;
  const dot = ([time, value], radius, colour) => {
    ctx.beginPath();
    ctx.arc(...point(chart, time, inView(value)), radius * uPlot.pxRatio, 0, 2 * Math.PI);
    ctx.fillStyle = colour;
    ctx.fill();
  };
  const [accent, suspect, ink] = ["accent", "suspect", "ink"].map((name) => token(name)());
  const radius = readings.length > MOST_LARGE_DOTS ? 1.3 : 2.7;
  ctx.save();
  for (const [time, value, isBelieved] of readings) dot([time, value], radius, isBelieved ? accent : suspect);
  if (now) dot(now, 4, ink);
  ctx.restore();
}
