// One colour scale for the map and the timeline. It avoids red, which marks trouble.

const STOPS = [
  [66, 84, 214],
  [44, 140, 214],
  [38, 178, 168],
  [146, 196, 84],
  [240, 190, 50],
];
/** An angle's colours end where they began, so that 359° looks like 1°. */
const ROUND_STOPS = [...STOPS, [150, 120, 200], STOPS[0]];

/** The values at the two ends of the scale. */
export const colourRange = ({ value_range: range, quantity }) => (quantity.isAngle ? [0, 360] : range);

/** Returns a function from a value to its colour. */
export function scale(summary) {
  const [low, high] = colourRange(summary) ?? [0, 0];
  const stops = summary.quantity.isAngle ? ROUND_STOPS : STOPS;
  return (value) => {
    const share = high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5;
    const place = share * (stops.length - 1);
    const first = Math.min(Math.floor(place), stops.length - 2);
    const mix = (from, channel) => Math.round(from + (stops[first + 1][channel] - from) * (place - first));
    return `rgb(${stops[first].map(mix).join(" ")})`;
  };
}
