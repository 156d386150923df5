// Puts compass directions on a chart's straight axis. The axis is centred on their mean direction,
// so that a wind that veers from 359° to 1° does not jump across the chart.

export const bearing = (degrees) => ((degrees % 360) + 360) % 360;

/** The same direction, within half a turn of `centre`. */
const near = (centre, degrees) => centre + bearing(degrees - centre + 180) - 180;

/** Returns a function from degrees to a position on the axis centred on these directions. */
export function axisFor(directions) {
  const sum = (part) => directions.reduce((total, degrees) => total + part((degrees * Math.PI) / 180), 0);
  const mean = (Math.atan2(sum(Math.sin), sum(Math.cos)) * 180) / Math.PI;
  return (degrees) => near(mean, degrees);
}

/** The ends of the arc that runs clockwise from `low` to `high`, once `place` has put its middle on an axis. */
export function arc(low, high, place) {
  const half = (high - low + (low > high ? 360 : 0)) / 2;
  const middle = place(low + half);
  return [middle - half, middle + half];
}

/** Puts rows of [time, estimate, low, high] on that axis. A new piece starts wherever they wrap around. */
export function unrolled(rows, onAxis) {
  const pieces = [];
  for (const [time, direction, low, high] of rows) {
    const estimate = onAxis(direction);
    if (!pieces.length || Math.abs(estimate - pieces.at(-1).at(-1)[1]) > 180) pieces.push([]);
    pieces.at(-1).push([time, estimate, ...arc(low, high, (middle) => near(estimate, middle))]);
  }
  return pieces;
}
