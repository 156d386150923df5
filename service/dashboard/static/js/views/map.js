// The map or floor plan: colour is the estimate, and rings mark trouble and the next list.

import { choosing } from "../choices.js";
import { scale } from "../colour.js";
import { h } from "../dom.js";
import { count, figure } from "../format.js";
import { TROUBLE, colourKey, panel, total } from "./parts.js";

const WIDTH = 440;
const TALLEST = 300;
const MARGIN = 30;
const LABELLED = 6;
const LABEL_CHARACTERS = 18;

export function map(summary, selected) {
  const plan = summary.map;
  if (!plan) {
    return panel("map", "Map", colourKey(summary), h("p.nothing", null,
      "Give locations a ", h("code", null, "lat"), " and ", h("code", null, "lon"), " with ", h("code", null, "PUT /locations"),
      " to see them here. A floor plan's y and x work too."));
  }
  const zoom = Math.min((WIDTH - 2 * MARGIN) / (plan.width || 1e-9), (TALLEST - 2 * MARGIN) / (plan.height || 1e-9));
  const height = Math.max(zoom * plan.height + 2 * MARGIN, 120);
  const spacing = Math.sqrt((Math.max(zoom * plan.width, 20) * Math.max(zoom * plan.height, 20)) / plan.spots.length);
  const radius = Math.min(Math.max(0.4 * spacing, 2.5), 11);
  const spots = plan.spots.map((spot) => ({
    ...spot,
    x: (WIDTH / 2 + zoom * (spot.x - plan.width / 2)).toFixed(1),
    y: (height / 2 + zoom * (spot.y - plan.height / 2)).toFixed(1),
  }));

  const colour = scale(summary.value_range);
  const fill = (spot) => spot.estimate !== null && spot.status !== "disabled" && colour(spot.estimate);
  const upcoming = new Set(summary.next.map((pick) => pick.location));
  const troubled = spots.filter((spot) => TROUBLE.includes(spot.status));
  const labelled = spots.filter((spot) => spot.location === selected || (troubled.length <= LABELLED && troubled.includes(spot)));
  const ring = (kind, { x, y }, r) => h(`circle.ring.${kind}`, { cx: x, cy: y, r });

  const drawing = h("svg.plan", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": "Map of the locations" },
    spots.length <= 100 && h("g.glow", { "data-key": "glow" },
      spots.map((spot) => fill(spot) && h("circle", { cx: spot.x, cy: spot.y, r: Math.min(0.8 * spacing, 50), fill: fill(spot) }))),
    h("g.spots", { "data-key": "spots", "stroke-width": radius > 6 ? 2 : 0 }, spots.map((spot) =>
      h("circle", { cx: spot.x, cy: spot.y, r: radius, fill: fill(spot), ...choosing({ location: spot.location }) },
        h("title", null, `${spot.location}: ${figure(spot.estimate, summary.resolution)}, ${spot.status}`)))),
    h("g.marks", { "data-key": "marks" },
      spots.filter((spot) => upcoming.has(spot.location)).map((spot) => ring("upcoming", spot, radius + (troubled.includes(spot) ? 7 : 4))),
      troubled.map((spot) => ring(spot.status, spot, radius > 6 ? radius + 2.5 : radius)),
      labelled.map((spot) => label(spot, radius))));
  return panel("map", "Map", colourKey(summary), drawing, caption(summary));
}

function label({ location, status, x, y }, radius) {
  const letters = [...location];
  const text = letters.length > LABEL_CHARACTERS ? `${letters.slice(0, LABEL_CHARACTERS - 1).join("")}…` : location;
  const full = TROUBLE.includes(status) ? `\u2068${text}\u2069 · ${status}` : text;
  const half = 3.2 * full.length;
  return h(`text.${status}`, { x: Math.min(Math.max(x, half), WIDTH - half), y: y - radius - 8 }, full);
}

function caption(summary) {
  const { placed, spots } = summary.map;
  const unplaced = total(summary) - placed;
  return h("p.caption", null,
    h("span.key.upcoming", null, "next to poll"),
    TROUBLE.map((status) => summary.counts[status] > 0 && h(`span.key.${status}`, null, status)),
    spots.length < placed && h("span", null, `${count(spots.length)} of ${count(placed)} shown, the worst in each area`),
    unplaced > 0 && h("span", null, `${count(unplaced)} without a position`));
}
