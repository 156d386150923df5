// Formats numbers, durations and times.

const UNITS = [
  [2 * 31_557_600, 31_557_600, "years"],
  [2 * 86_400, 86_400, "days"],
  [2 * 3600, 3600, "h"],
  [120, 60, "min"],
  [0, 1, "s"],
];
const MOST_DIGITS = 12;
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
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

/** Converts an RFC 3339 time from the API. */
export const unixSeconds = (time) => Date.parse(time) / 1000;

/** A time in the browser's zone, with its date unless that is today. */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  return (isToday(date) ? TIME : DATE_AND_TIME).format(date);
}

/** Like `moment`, for a narrow column: it leaves out the year, and the seconds if they are 0. */
export function shortMoment(seconds) {
  const date = new Date(seconds * 1000);
  const day = isToday(date) ? {} : { day: "numeric", month: "short" };
  return date.toLocaleString(undefined, {
    ...day,
    ...CLOCK,
    second: date.getSeconds() ? "2-digit" : undefined,
  });
}

/** A past time that is only estimated: to the minute once it is an hour old, and to the day after a week. */
export function roughMoment(seconds, now) {
  const date = new Date(seconds * 1000);
  if (now - seconds > 7 * 86_400) return date.toLocaleDateString(undefined, { dateStyle: "medium" });
  return shortMoment(now - seconds > 3600 ? 60 * Math.round(seconds / 60) : seconds);
}

/** When something is forecast to happen, no more exactly than a forecast can say. `now` is the present. */
export function soon(seconds, now) {
  const wait = (seconds ?? now) - now;
  if (wait < 1) return "at any moment";
  if (wait < 1800 || wait > 86_400) return `in about ${duration(wait)}`;
  return `at about ${new Date(Math.round(seconds / 600) * 600_000).toLocaleTimeString(undefined, CLOCK)}`;
}

const isToday = (date) => date.toDateString() === new Date().toDateString();

/** A chance as a percentage. It is never rounded to 0% or 100%, which would look certain. */
export function percent(chance) {
  if (chance === null) return "–";
  return chance < 0.01 ? "<1%" : chance > 0.99 ? ">99%" : `${Math.round(100 * chance)}%`;
}

// A digit's place is its power of ten: the last digit of 1013.25 is at −2.
export const firstPlace = (value) => Math.floor(Math.log10(Math.abs(value)));
const digitCount = (value) => value.toExponential().replace(/e.*|\D/g, "").length;
export const lastPlace = (value) => firstPlace(value) - digitCount(value) + 1;

/** The median of the sizes that are not zero. */
function median(sizes) {
  const sorted = sizes.filter(Boolean).sort((a, b) => a - b);
  return sorted[(sorted.length - 1) >> 1];
}

/** A value rounded to the digit at `place`. Very small and very large ones get an exponent. */
export function figure(value, place) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const plain = size < 1e15 && (place >= -6 || size >= 1e-3);
  const text = plain
    ? value.toFixed(Math.min(Math.max(-place, 0), 12))
    : value.toExponential(size < 1e15 ? Math.min(Math.max(firstPlace(value) - place, 0), 12) : 2);
  return value === 0 && !plain ? "0" : text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

/**
 * The place of the last digit worth showing for a sensor: normally the last digit that it sends.
 * Digits far finer than its changes are dropped, so that 21.299999237 after 20.9 shows as 21.30.
 */
export function placeOf(readings) {
  const size = median(readings.map(Math.abs));
  if (size === undefined) return -2;
  const change = median(readings.slice(1).map((value, step) => Math.abs(value - readings[step])));
  const finest = firstPlace(change / 1000 || size / 1e6);
  const sent = Math.min(...readings.filter(Boolean).map(lastPlace));
  return Math.min(sent >= finest ? sent : finest + 2, firstPlace(size) - 1, 0);
}

/** A reading with all its digits. One with over `MOST_DIGITS` has rounding noise, and is cut at `place`. */
export function asSent(value, place) {
  if (!value) return figure(value, 0);
  return figure(value, digitCount(value) <= MOST_DIGITS ? lastPlace(value) : (place ?? placeOf([value])));
}

/** A value that is known only to this many digits. */
export const significant = (value, digits) => figure(value, firstPlace(value || 1) - digits + 1);

/** A value to three digits of itself or of its `range`, or more if they would not tell the range apart. */
export function rough(value, range) {
  const width = range ? range[1] - range[0] : 0;
  const size = Math.max(Math.abs(value), width);
  return figure(value, firstPlace(Math.min(width / 10 || Infinity, size / 100 || 1)));
}
