// A location's readings, its band between them, and the estimate now. Drawn by uPlot.

import { h } from "../dom.js";
import { figure, moment } from "../format.js";
import { isPresentInView } from "./history.js";

const HEIGHT = 220;
const BAND_STEPS = 12;
const MOST_DOTS = 120;
const PLOTTABLE = 1e100;

let plot = null;
let shown = null;

export function drawChart(frame, { track, summary }) {
  if (plot && plot.root.parentNode !== frame) {
    plot.destroy();
    plot = null;
  }
  if (!frame) return;
  shown = { track, resolution: summary.resolution, present: isPresentInView(track) };
  const size = { width: frame.clientWidth, height: HEIGHT };
  shown.range = valueRange();
  const data = [track.line.polls.map(([time]) => time), track.line.polls.map(([, value]) => inView(value))];
  plot ??= new uPlot({ ...size, ...options() }, data, frame);
  plot.setSize(size);
  plot.setData(data);
}

const token = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const bounded = (value) => Math.min(Math.max(value, -PLOTTABLE), PLOTTABLE);
const inView = (value) => Math.min(Math.max(value, shown.range[0]), shown.range[1]);
const believed = ({ line, suspect_times: suspects }) =>
  line.polls.filter(([time]) => !suspects.includes(time));

function options() {
  const axis = { stroke: token("muted"), font: `11px ${token("sans")()}`, ticks: { show: false }, gap: 4 };
  const tip = h("div.tip");
  return {
    legend: { show: false },
    padding: [10, 20, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: { x: { range: timeRange }, y: { range: () => shown.range } },
    axes: [
      { ...axis, grid: { show: false }, size: 24, space: 84, values: timeLabels },
      {
        ...axis,
        grid: { stroke: token("line"), width: 1 },
        space: 34,
        values: valueLabels,
        size: labelWidth,
      },
    ],
    series: [
      {},
      {
        stroke: token("accent"),
        width: 1.5,
        points: { show: (chart) => chart.data[0].length <= MOST_DOTS, size: 5, fill: token("accent") },
      },
    ],
    hooks: {
      init: [(chart) => chart.over.append(tip)],
      drawAxes: [drawBand],
      draw: [drawMarks],
      setCursor: [
        ({ cursor }) => {
          const poll = shown.track.line.polls[cursor.idx];
          tip.textContent = poll ? `${figure(poll[1], shown.resolution)} at ${moment(poll[0])}` : "";
        },
      ],
    },
  };
}

function timeRange() {
  const { polls } = shown.track.line;
  const end = Math.max(polls.at(-1)[0], shown.present ? shown.track.at : -Infinity);
  return [Math.min(polls[0][0], end - 10), end];
}

/** A suspect reading sits at the edge, rather than flattening all the others. */
function valueRange() {
  const { line, drift } = shown.track;
  const trusted = believed(shown.track);
  const values = (trusted.length ? trusted : line.polls)
    .map(([, value]) => value)
    .concat(shown.present ? [line.low, line.high] : [])
    .map(bounded);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const usualGap = (line.polls.at(-1)[0] - line.polls[0][0]) / line.polls.length;
  const room =
    Math.max(0.08 * (high - low), bounded(0.6 * drift * Math.sqrt(usualGap)), 1e-9 * Math.abs(high)) ||
    Math.abs(high) ||
    1;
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
  values.map((value) => figure(value, 3 * (step % 1 === 0.5 ? 0.5 : step)));
const labelWidth = (_chart, labels) => 12 + 7 * Math.max(2, ...(labels ?? []).map((label) => label.length));
const point = (chart, time, value) => [
  chart.valToPos(time, "x", true),
  chart.valToPos(bounded(value), "y", true),
];

/** The band's edges, as [time, low, high]. It closes at each reading, and ends at the interval now. */
function bandEdges() {
  const { at, line, drift, thinned } = shown.track;
  const trusted = believed(shown.track);
  const shares = Array.from(
    { length: BAND_STEPS + 1 },
    (_, step) => (1 - Math.cos((Math.PI * step) / BAND_STEPS)) / 2,
  );
  const between = (from, to, share) => from + (to - from) * share;
  // Once thinned, the gaps between the readings shown are not the real ones.
  const past = thinned
    ? []
    : trusted.slice(1).flatMap(([end, last], place) => {
        const [start, first] = trusted[place];
        return shares.map((share) => {
          const reach = drift * Math.sqrt((end - start) * share * (1 - share));
          return [
            between(start, end, share),
            between(first, last, share) - reach,
            between(first, last, share) + reach,
          ];
        });
      });
  if (!shown.present || !trusted.length) return past;
  const [start, value] = trusted.at(-1);
  return past.concat(
    shares.map((share) => {
      const edge = (end) => between(value, line.estimate, share) + (end - line.estimate) * Math.sqrt(share);
      return [between(start, Math.max(at, start), share), edge(line.low), edge(line.high)];
    }),
  );
}

function drawBand(chart) {
  const { ctx, bbox } = chart;
  const edges = bandEdges();
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.beginPath();
  for (const [time, low] of edges) ctx.lineTo(...point(chart, time, low));
  for (const [time, , high] of edges.reverse()) ctx.lineTo(...point(chart, time, high));
  ctx.fillStyle = token("band")();
  ctx.fill();
  ctx.restore();
}

function drawMarks(chart) {
  const { at, line, suspect_times: suspects } = shown.track;
  const { ctx } = chart;
  const dot = (time, value, colour) => {
    ctx.beginPath();
    ctx.arc(...point(chart, time, value), 4 * uPlot.pxRatio, 0, 2 * Math.PI);
    ctx.fillStyle = token(colour)();
    ctx.fill();
  };
  ctx.save();
  for (const [time, value] of line.polls) if (suspects.includes(time)) dot(time, inView(value), "suspect");
  if (shown.present) {
    ctx.beginPath();
    ctx.moveTo(...point(chart, at, line.low));
    ctx.lineTo(...point(chart, at, line.high));
    Object.assign(ctx, { strokeStyle: token("ink")(), lineWidth: 2 * uPlot.pxRatio, lineCap: "round" });
    ctx.stroke();
    dot(at, line.estimate, "ink");
  }
  ctx.restore();
}
