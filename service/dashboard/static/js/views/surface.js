// The map's surface: the service's estimates between the locations, and a probe that reads them out.

import { channels, mapRange } from "../colour.js";
import { h, patch } from "../dom.js";
import { asSent, figure, firstPlace, percent } from "../format.js";
import { SIDES, interval, shownFor, unit } from "./parts.js";

const MOST_OPAQUE = 0.72;
/** The surface starts to fade at this `doubt`, which is about that of a place between sensors. */
const FADES_FROM = 0.8;
const HELP =
  "The colour fades where it is unsure. To read any place, point at it, tap it or use the arrow keys.";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Where the reader points, as shares of the surface's width and height from its top left; or null. */
let probe = null;
let shown = null;

export const hasSurface = ({ surface }) => Boolean(surface?.estimate.some((value) => value !== null));

/** The elements that `drawSurface` fills: a canvas under the map, a marker in it, and a line of text. */
export const surfaceCanvas = () => h("canvas", { id: "surface", "data-key": "surface", "data-own": true });
export const probeMarker = () => h("g", { id: "probe", "data-key": "probe", "data-own": true });
export const readout = () => h("output", { id: "readout", "data-key": "readout", "data-own": true });

/** Paints the surface over the map's `#ground`, if the page has a canvas for it. */
export function drawSurface(summary) {
  const canvas = document.getElementById("surface");
  shown = canvas && summary;
  if (!canvas) return;
  const [whole, ground] = [canvas, document.getElementById("ground")].map((each) =>
    each.getBoundingClientRect(),
  );
  Object.assign(canvas, { width: whole.width, height: whole.height });
  const place = [ground.x - whole.x, ground.y - whole.y, ground.width, ground.height];
  canvas.getContext("2d").drawImage(picture(summary), ...place);
  drawProbe();
}

/** A canvas with a pixel for each cell. The cells come from the south, and pixels from the top. */
function picture(summary) {
  const { lats, lons, estimate, doubt } = summary.surface;
  const image = new ImageData(lons.length, lats.length);
  const colour = channels(summary.quantity, mapRange(summary));
  estimate.forEach((value, cell) => {
    if (value === null) return;
    const sureness = Math.min(FADES_FROM / doubt[cell], 1) ** 1.5;
    const pixel = (lats.length - 1 - Math.floor(cell / lons.length)) * lons.length + (cell % lons.length);
    image.data.set([...colour(value), 255 * MOST_OPAQUE * sureness], 4 * pixel);
  });
  const canvas = h("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Moves the probe with a mouse, a finger or the arrow keys. */
export function followProbe(root) {
  const on = (types, move) => {
    for (const type of types)
      root.addEventListener(type, (event) => {
        if (!shown || !event.target.closest(".plan")) return;
        move(event);
        drawProbe();
      });
  };
  on(["pointermove", "pointerdown"], ({ clientX, clientY }) => {
    const { x, y, width, height } = document.getElementById("ground").getBoundingClientRect();
    probe = [(clientX - x) / width, (clientY - y) / height];
  });
  on(["keydown"], (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const from = probe ? probedCell() : counts().map((count) => count >> 1);
    probe = counts().map((count, axis) => (from[axis] + ARROWS[event.key][axis] + 0.5) / count);
  });
  // A finger leaves the screen after every tap, and the reader still wants the figures.
  on(["pointerout", "focusout"], ({ pointerType, relatedTarget }) => {
    if (pointerType !== "touch" && !relatedTarget?.closest(".plan")) probe = null;
  });
}

const counts = () => [shown.surface.lons.length, shown.surface.lats.length];

/** The column and the row of the cell nearest to the probe, from the top left. */
const probedCell = () =>
  counts().map((count, axis) => Math.min(Math.max(Math.floor(probe[axis] * count), 0), count - 1));

function drawProbe() {
  const [marker, text, ground] = ["probe", "readout", "ground"].map((id) => document.getElementById(id));
  if (!probe) {
    patch(marker, []);
    patch(text, [h("span.aside", null, HELP)]);
    return;
  }
  const [[column, row], [columns, rows]] = [probedCell(), counts()];
  const box = ground.getBBox();
  const [x, y] = [box.x + (box.width * (column + 0.5)) / columns, box.y + (box.height * (row + 0.5)) / rows];
  patch(marker, [h("path", { d: `M${x - 7} ${y}h14M${x} ${y - 7}v14` })]);
  patch(text, [h("span", null, figuresAt(column, rows - 1 - row, shown))]);
}

function figuresAt(column, row, { surface, quantity }) {
  const at = (name) => surface[name]?.[row * surface.lons.length + column] ?? null;
  const line = { readings: [], value: null, low: at("low"), high: at("high") };
  const chances = SIDES.filter((side) => at(`chance_${side}`) !== null).map(
    (side) => `; chance ${side} ${asSent(quantity[side])}: ${percent(at(`chance_${side}`))}`,
  );
  return [
    h("strong", null, shownFor(line)(at("estimate")), unit(quantity)),
    ` at lat ${coordinate(surface.lats, row)}, lon ${coordinate(surface.lons, column)}. `,
    ["90% interval ", interval(line), chances, "."],
  ];
}

/** A cell's latitude or longitude, with enough digits to tell it from its neighbours'. */
function coordinate(all, index) {
  const steps = all.slice(1).map((value, before) => Math.abs(value - all[before]));
  return figure(all[index], steps.length ? Math.min(firstPlace(Math.min(...steps)), 0) : -4);
}
