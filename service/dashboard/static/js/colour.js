// One colour scale for the map and the timeline. It keeps clear of the reds that mean trouble.

const STOPS = [
  [66, 84, 214],
  [44, 140, 214],
  [38, 178, 168],
  [146, 196, 84],
  [240, 190, 50],
];

/** A function from a value to its colour. */
export function scale(range) {
  const [low, high] = range ?? [0, 0];
  return (value) => {
    const share = high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5;
    const place = share * (STOPS.length - 1);
    const first = Math.min(Math.floor(place), STOPS.length - 2);
    const mix = (from, channel) => Math.round(from + (STOPS[first + 1][channel] - from) * (place - first));
    return `rgb(${STOPS[first].map(mix).join(" ")})`;
  };
}
