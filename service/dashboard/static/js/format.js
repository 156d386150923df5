// Numbers and times in words.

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

/** Of a time as the API writes it. */
export const unixSeconds = (time) => Date.parse(time) / 1000;

/** In the browser's time zone, with the date unless it is today's. */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  return (isToday(date) ? TIME : DATE_AND_TIME).format(date);
}

/** The same for a narrow column: without the year, and with seconds only if it has any. */
export function shortMoment(seconds) {
  const date = new Date(seconds * 1000);
  const day = isToday(date) ? {} : { day: "numeric", month: "short" };
  return date.toLocaleString(undefined, {
    ...day,
    ...CLOCK,
    second: date.getSeconds() ? "2-digit" : undefined,
  });
}

const isToday = (date) => date.toDateString() === new Date().toDateString();

/** A chance. Rounding must not make it look certain. */
export function percent(chance) {
  if (chance === null) return "–";
  return chance < 0.01 ? "<1%" : chance > 0.99 ? ">99%" : `${Math.round(100 * chance)}%`;
}

// A digit's place is its power of ten: the last digit of 1013.25 is at −2.
const firstPlace = (value) => Math.floor(Math.log10(Math.abs(value)));
const digitCount = (value) => value.toExponential().replace(/e.*|\D/g, "").length;
export const lastPlace = (value) => firstPlace(value) - digitCount(value) + 1;

/** Of those that are not zero. */
function median(sizes) {
  const sorted = sizes.filter(Boolean).sort((a, b) => a - b);
  return sorted[(sorted.length - 1) >> 1];
}

/** Down to the digit at `place`, whether values are near 1e-9 or 101325. */
export function figure(value, place) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const plain = size < 1e15 && (place >= -6 || size >= 1e-3);
  const text = plain
    ? value.toFixed(Math.min(Math.max(-place, 0), 12))
    : value.toExponential(size < 1e15 ? Math.min(Math.max(firstPlace(value) - place, 0), 12) : 2);
  return value === 0 && !plain ? "0" : text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

/** The last place worth showing for a sensor: the one that it sends, unless its changes dwarf that. */
export function placeOf(readings) {
  const size = median(readings.map(Math.abs));
  if (size === undefined) return -2;
  const change = median(readings.slice(1).map((value, step) => Math.abs(value - readings[step])));
  const finest = firstPlace(change / 1000 || size / 1e6);
  const sent = Math.min(...readings.filter(Boolean).map(lastPlace));
  return Math.min(sent >= finest ? sent : finest + 2, firstPlace(size) - 1, 0);
}

/** With every digit, unless there are so many that they come of arithmetic: then down to `place`. */
export function asSent(value, place) {
  if (!value) return figure(value, 0);
  return figure(value, digitCount(value) <= MOST_DIGITS ? lastPlace(value) : (place ?? placeOf([value])));
}

/** A value among others in `range`: three digits, or more if the range is narrow. */
export function rough(value, range) {
  const [low, high] = range ?? [0, 0];
  return figure(value, firstPlace(Math.min((high - low) / 10 || Infinity, Math.abs(value) / 100 || 1)));
}
