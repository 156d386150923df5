// Draws values over time with uPlot, which supplies the axes and the cursor. A chart is described by:
// - `span`, `range`: the ends of its time axis and of its value axis.
// - `isAngle`: whether the values are directions, placed on the axis as in angles.js.
// - `stops`: the [time, value, words] at which the cursor stops, in order of time.
// - `paint`: a function that draws it with a `pen`.

import { bearing } from "./angles.js";
import { h } from "./dom.js";
import { figure, lastPlace } from "./format.js";

const PLOTTABLE = 1e100;
const ANGLE_TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 45, 90, 180];

const plots = new Map();

/** The element that `plot` draws in. */
export const frame = (id, label, { isAngle }) =>
  h("div.plot", { id, "data-key": `${id} ${isAngle}`, "data-own": true, role: "img", "aria-label": label });

/** Draws the chart that `describe` returns, if the page has a frame with this id. */
export function plot(id, describe) {
  const holder = document.getElementById(id);
  if (plots.has(id) && plots.get(id).drawn.root.parentNode !== holder) {
    plots.get(id).drawn.destroy();
    plots.delete(id);
  }
  if (!holder) return;
  const chart = describe();
  const shown = Object.assign(plots.get(id) ?? {}, { chart });
  const size = { width: holder.clientWidth, height: holder.clientHeight };
  const data = [chart.stops.map(([time]) => time), chart.stops.map(([, value]) => inView(chart, value))];
  shown.drawn ??= new uPlot({ ...size, ...options(shown) }, data, holder);
  plots.set(id, shown);
  shown.drawn.setSize(size);
  shown.drawn.setData(data);
}

/** A range for the value axis that holds these values, with a little room. */
export function rangeOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)].map(bounded);
  const room = Math.max(0.06 * (high - low), 1e-9 * Math.abs(high)) || 1;
  return [low - room, high + room];
}

const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const bounded = (value) => Math.min(Math.max(value, -PLOTTABLE), PLOTTABLE);
const inView = ({ range }, value) => Math.min(Math.max(value, range[0]), range[1]);

function options(shown) {
  const axis = {
    stroke: () => token("muted"),
    font: `11px ${token("sans")}`,
    ticks: { show: false },
    gap: 4,
  };
  const tip = h("div.tip");
  return {
    legend: { show: false },
    padding: [10, 26, 0, 0], // the right side holds half of a label such as 02:43:30
    cursor: { y: false, drag: { x: false } },
    scales: { x: { range: () => shown.chart.span }, y: { range: () => shown.chart.range } },
    axes: [
      { ...axis, grid: { show: false }, size: 24, space: 68, values: timeLabels },
      {
        ...axis,
        grid: { stroke: () => token("line"), width: 1 },
        space: 34,
        values: valueLabels(shown.chart.isAngle),
        size: labelWidth,
        ...(shown.chart.isAngle && { incrs: ANGLE_TICKS }),
      },
    ],
    series: [{}, { stroke: () => token("accent"), paths: () => null, points: { show: false } }],
    hooks: {
      init: [(drawn) => drawn.over.append(tip)],
      draw: [(drawn) => shown.chart.paint(penFor(drawn, shown.chart))],
      setCursor: [({ cursor }) => (tip.textContent = shown.chart.stops[cursor.idx]?.[2]() ?? "")],
    },
  };
}

function timeLabels(_drawn, times, _axis, _space, step) {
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

const valueLabels = (isAngle) => (_drawn, values, _axis, _space, step) =>
  values.map((value) => figure(isAngle ? bearing(value) : value, lastPlace(Number(step.toPrecision(2)))));
const labelWidth = (_drawn, labels) => 12 + 7 * Math.max(2, ...(labels ?? []).map((label) => label.length));

/** Drawing calls that take points as [time, value], and colours by their names in base.css. */
function penFor(drawn, chart) {
  const { ctx, bbox } = drawn;
  const pixel = uPlot.pxRatio;
  const at = (time, value) => [drawn.valToPos(time, "x", true), drawn.valToPos(bounded(value), "y", true)];
  const along = (points, style, finish) => {
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.beginPath();
    for (const [time, value] of points) ctx.lineTo(...at(time, value));
    Object.assign(ctx, style);
    finish();
    ctx.restore();
  };
  return {
    area: (points, colour) => along(points, { fillStyle: token(colour) }, () => ctx.fill()),
    line(points, colour, { width = 1.5, dashes = [] } = {}) {
      along(points, { strokeStyle: token(colour), lineWidth: width * pixel, lineJoin: "round" }, () => {
        ctx.setLineDash(dashes.map((length) => length * pixel));
        ctx.stroke();
      });
    },
    /** A dot beyond the range is drawn at its edge. */
    dots(points, colour, radius) {
      ctx.save();
      ctx.fillStyle = token(colour);
      for (const [time, value] of points) {
        ctx.beginPath();
        ctx.arc(...at(time, inView(chart, value)), radius * pixel, 0, 2 * Math.PI);
        ctx.fill();
      }
      ctx.restore();
    },
    /** Shades the chart from `time` on, and writes `words` above that part. */
    shadeFrom(time, words) {
      const [left, right] = [Math.max(at(time, 0)[0], bbox.left), bbox.left + bbox.width];
      ctx.save();
      ctx.fillStyle = token("shade");
      ctx.fillRect(left, bbox.top, right - left, bbox.height);
      Object.assign(ctx, { fillStyle: token("muted"), textAlign: "left", textBaseline: "bottom" });
      ctx.font = `${10 * pixel}px ${token("sans")}`;
      ctx.fillText(words, Math.min(left, ctx.canvas.width - ctx.measureText(words).width), bbox.top);
      ctx.restore();
    },
  };
}
