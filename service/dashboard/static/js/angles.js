// Directions on a straight axis. The circle is cut opposite their mean, so that north is no cliff.

export const bearing = (degrees) => ((degrees % 360) + 360) % 360;

/** The same direction, within half a turn of `centre`. */
const near = (centre, degrees) => centre + bearing(degrees - centre + 180) - 180;

/** A function that puts a direction on the axis that suits these ones. */
export function axisFor(directions) {
  const sum = (part) => directions.reduce((total, degrees) => total + part((degrees * Math.PI) / 180), 0);
  const mean = (Math.atan2(sum(Math.sin), sum(Math.cos)) * 180) / Math.PI;
  return (degrees) => near(mean, degrees);
}

/** A band of time, estimate, low and high on that axis, in pieces that end where it crosses the cut. */
export function unrolled(band, onAxis) {
  const pieces = [];
  for (const [time, direction, low, high] of band) {
    const estimate = onAxis(direction);
    // An interval runs clockwise from low to high, so across north low is the larger.
    const half = (high - low + (low > high ? 360 : 0)) / 2;
    const middle = near(estimate, low + half);
    if (!pieces.length || Math.abs(estimate - pieces.at(-1).at(-1)[1]) > 180) pieces.push([]);
    pieces.at(-1).push([time, estimate, middle - half, middle + half]);
  }
  return pieces;
}
