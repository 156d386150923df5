// Numbers and times in words.

const UNITS = [
  [2 * 31_557_600, 31_557_600, "years"],
  [2 * 86_400, 86_400, "days"],
  [2 * 3600, 3600, "h"],
  [120, 60, "min"],
  [0, 1, "s"],
];
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 0.95) return "<1\u00a0s";
  const [, size, unit] = UNITS.find(([from]) => seconds >= from);
  return `${count(Math.round(seconds / size))}\u00a0${unit}`;
}

/** In the browser's time zone, with the date unless it is today's. */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const today = date.toDateString() === new Date().toDateString();
  return (today ? TIME : DATE_AND_TIME).format(date);
}

/** Shows enough digits to see a change of `resolution`, whether values are near 1e-9 or 101325. */
export function figure(value, resolution) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const last = Math.floor(Math.log10(resolution ? resolution / 3 : size / 100 || 1));
  const digits = Math.min(Math.max(Math.floor(Math.log10(size)) - last, 0), 12);
  const plain = size < 1e10 && (last >= -6 || size >= 1e-3);
  const text = plain
    ? value.toFixed(Math.min(Math.max(-last, 0), 9))
    : value.toExponential(size < 1e10 ? digits : 2);
  return value === 0 && !plain ? "0" : text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}
