// The map or floor plan. A spot's colour is its estimate, and rings mark trouble and the next polls.
// surface.js paints what lies between the spots.

import { choosing } from "../choices.js";
import { mapRange, scale } from "../colour.js";
import { h } from "../dom.js";
import { count, rough } from "../format.js";
import { CROSSES, TROUBLE, colourKey, name, panel, sides, total } from "./parts.js";
import { hasSurface, probeMarker, readout, surfaceCanvas } from "./surface.js";

const WIDTH = 440;
const TALLEST = 320;
const MARGIN = 8;
const LABELLED = 6;
const RINGED = [...TROUBLE, "overdue"];
const SIGNS = { above: "▲", below: "▼" };
const HOLLOW_SIGNS = { above: "△", below: "▽" };

export function map(summary, selected) {
  const plan = summary.map;
  if (!plan) {
    return panel(
      "map",
      "Map",
      null,
      h(
        "p.nothing",
        null,
        "Give locations a ",
        h("code", null, "lat"),
        " and ",
        h("code", null, "lon"),
        " with ",
        h("code", null, "PUT /locations"),
        " to see them here. A floor plan's y and x work too.",
      ),
    );
  }
  const zoom = Math.min((WIDTH - 2 * MARGIN) / plan.width, (TALLEST - 2 * MARGIN) / plan.height);
  const height = Math.max(zoom * plan.height + 2 * MARGIN, 120);
  const spacing = Math.sqrt(
    (Math.max(zoom * plan.width, 20) * Math.max(zoom * plan.height, 20)) / plan.spots.length,
  );
  const radius = Math.min(Math.max(0.36 * spacing, 2.5), plan.spots.length < plan.placed ? 3.3 : 11);
  const dense = radius <= 6;
  const ground = { width: zoom * plan.width, height: zoom * plan.height };
  Object.assign(ground, { x: (WIDTH - ground.width) / 2, y: (height - ground.height) / 2 });
  const spots = plan.spots.map((spot) => ({
    ...spot,
    x: ground.x + zoom * spot.x,
    y: ground.y + zoom * spot.y,
  }));
  const surfaced = hasSurface(summary);

  const range = mapRange(summary);
  const colour = scale(summary.quantity, range);
  const fill = (spot) => spot.estimate !== null && spot.status !== "disabled" && colour(spot.estimate);
  const upcoming = new Set(summary.next.map((pick) => pick.location));
  const troubled = spots.filter((spot) => RINGED.includes(spot.status));
  const chosen = spots.filter((spot) => spot.location === selected);
  const labelled = new Set([...chosen, ...(troubled.length <= LABELLED ? troubled.toReversed() : [])]);
  const ring = (kind, { x, y }, r) => h(`circle.ring.${kind}`, { cx: x, cy: y, r });

  const drawing = h(
    "svg.plan",
    {
      "data-key": "plan",
      viewBox: `0 0 ${WIDTH} ${height}`,
      role: surfaced ? "application" : "img",
      "aria-label": `Map of the locations${surfaced ? ". The arrow keys read out the estimate at any place" : ""}`,
      tabindex: surfaced && 0,
    },
    h("rect", { id: "ground", "data-key": "ground", ...ground }),
    h(
      dense && troubled.length ? "g.spots.faded" : "g.spots",
      { "data-key": "spots", "stroke-width": dense ? 0 : 2 },
      spots.map((spot) => marker(spot, radius, fill(spot), range)),
    ),
    h(
      "g.marks",
      { "data-key": "marks" },
      spots
        .filter((spot) => upcoming.has(spot.location))
        .map((spot) => ring("upcoming", spot, radius + (troubled.includes(spot) ? 7 : 4))),
      troubled.map((spot) =>
        dense ? ring(`${spot.status}.solid`, spot, radius + 1.5) : ring(spot.status, spot, radius + 2.5),
      ),
      spots.map((spot) => spot.sign !== "" && triangle(spot, Math.max(0.55 * radius, 2))),
      chosen.map((spot) => ring("chosen", spot, radius + 6)),
      labels([...labelled], radius),
      surfaced && probeMarker(),
    ),
  );
  return panel(
    "map",
    "Map",
    colourKey(summary.quantity, range),
    h("div.layers", { "data-key": "layers" }, surfaced && surfaceCanvas(), drawing),
    surfaced && readout(),
    caption(summary, selected, chosen.length > 0),
  );
}

/** A circle, or a square for a virtual sensor. */
function marker({ x, y, location, estimate, status }, r, fill, range) {
  const half = 0.85 * r;
  const [tag, shape] =
    status === "virtual"
      ? ["rect", { x: x - half, y: y - half, width: 2 * half, height: 2 * half }]
      : ["circle", { cx: x, cy: y, r }];
  const title = h("title", null, `${location}: ${rough(estimate, range)}, ${status}`);
  return h(tag, { ...shape, fill, ...choosing({ location }) }, title);
}

/** It points up for an `above` threshold, and down for a `below`. A warning's is hollow. */
function triangle({ x, y, sign }, size) {
  const [how, side] = sign.split(" ");
  const tip = side === "above" ? -size : size;
  return h(how === "likely" ? "path.sign" : "path.sign.hollow", {
    d: `M${x} ${y + tip}l${-size} ${-1.6 * tip}h${2 * size}z`,
  });
}

/** A name goes above its spot, or else below. If neither fits it is left out: half a name could mislead. */
function labels(spots, radius) {
  const taken = [];
  return spots.map((spot) => {
    const { location, status } = spot;
    const text = RINGED.includes(status) ? `\u2068${location}\u2069 · ${status}` : location;
    const half = 3.4 * text.length;
    const x = Math.min(Math.max(spot.x, half), WIDTH - half);
    const isFree = (y) =>
      taken.every((other) => Math.abs(other.y - y) > 13 || Math.abs(other.x - x) > other.half + half);
    const y = [spot.y - radius - 11, spot.y + radius + 19].find((y) => y > 11 && isFree(y));
    if (y === undefined || 2 * half > WIDTH) return null;
    taken.push({ x, y, half });
    return h(`text.${spot.status}`, { x, y }, text);
  });
}

function caption(summary, selected, isPlaced) {
  const { placed, spots } = summary.map;
  const unplaced = total(summary) - placed;
  return h(
    "p.caption",
    null,
    selected !== undefined &&
      (isPlaced
        ? h("span.key.chosen", null, name(selected))
        : h("span", null, name(selected), " has no position")),
    summary.next.length > 0 && h("span.key.upcoming", null, "next to poll"),
    RINGED.map((status) => summary.counts[status] > 0 && h(`span.key.${status}`, null, status)),
    summary.counts.virtual > 0 && h("span.key.virtual", null, "virtual sensor"),
    sides(summary).map(({ side, count: likely, warned }) => [
      likely > 0 && h("span", null, `${SIGNS[side]} likely ${side}`),
      warned > 0 && h("span", null, `${HOLLOW_SIGNS[side]} may ${CROSSES[side]}`),
    ]),
    spots.length < placed &&
      h("span", null, `${count(spots.length)} of ${count(placed)} shown, the worst in each area`),
    unplaced > 0 && h("span", null, `${count(unplaced)} without a position`),
  );
}
