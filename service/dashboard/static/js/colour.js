// The colour scale of the map and of the timelines. It avoids red, which marks trouble.

const STOPS = [
  [66, 84, 214],
  [44, 140, 214],
  [38, 178, 168],
  [146, 196, 84],
  [240, 190, 50],
];
/** An angle's colours end where they began, so that 359° looks like 1°. */
const ROUND_STOPS = [...STOPS, [150, 120, 200], STOPS[0]];

/** The values at the two ends of the timelines' scale. */
export const listRange = ({ value_range: range, quantity }) => (quantity.isAngle ? [0, 360] : range);

/** The map's scale spans only the present, or a night's cooling would hide which places are coldest. */
export function mapRange(summary) {
  const shown = summary.map.spots.filter(
    ({ estimate, status }) => estimate !== null && status !== "disabled",
  );
  const values = shown.map(({ estimate }) => estimate).sort((a, b) => a - b);
  const [low, high] = [0.02, 0.98].map((share) => values[Math.round(share * (values.length - 1))]);
  return low < high && !summary.quantity.isAngle ? [low, high] : listRange(summary);
}

/** Returns a function from a value to its colour in CSS. */
export function scale(quantity, range) {
  const colour = channels(quantity, range);
  return (value) => `rgb(${colour(value).join(" ")})`;
}

/** Returns a function from a value to its [red, green, blue]. */
export function channels({ isAngle }, range) {
  const [low, high] = range ?? [0, 0];
  const stops = isAngle ? ROUND_STOPS : STOPS;
  return (value) => {
    const share = high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5;
    const place = share * (stops.length - 1);
    const first = Math.min(Math.floor(place), stops.length - 2);
    const mix = (from, channel) => Math.round(from + (stops[first + 1][channel] - from) * (place - first));
    return stops[first].map(mix);
  };
}
