// Alarms for the top bar and the tab's title, where they show even if the reader has scrolled away.

import { choices } from "../choices.js";
import { h } from "../dom.js";
import { asSent, count, duration, moment, plural, soon } from "../format.js";
import { CROSSES, quantityNamed, troubleCount } from "./parts.js";

const MOST_IN_BAR = 3;

/** Each alarm is [CSS class, text, id of its panel, any other text for the title]. The most urgent is first. */
function alarms({ summary, failure, updated }) {
  if (failure?.status === 401) return [["silent", "Key needed", "top"]];
  if (failure) return [["silent", updated ? `Not live since ${moment(updated / 1000)}` : "Not live", "top"]];
  if (!summary) return [];
  if (choices.rewind === "true") return [["rewound", "Not the present", "top"]];
  const stopped = summary.gateways.filter((each) => each.quiet).length;
  const crossed = summary.crossings.filter((each) => each.count > 0);
  const warned = summary.crossings.filter((each) => each.warned > 0);
  return [
    summary.quiet && ["silent", `No reading for ${duration(summary.at - summary.newest)}`, "verdict"],
    ...crossed.map((each) => [each.side, crossing(each, summary), "thresholds"]),
    ...warned.map((each) => ["warned", warnings(each, summary), "thresholds", soonest(each, summary)]),
    summary.catching_up && summary.crossings.length > 0 && ["unsure", "Thresholds unknown", "thresholds"],
    stopped > 0 && !summary.quiet && ["silent", `${plural(stopped, "gateway")} stopped`, "verdict"],
  ].filter(Boolean);
}

const crossing = (each, summary) =>
  `${prefix(each, summary)}${count(each.count)} likely ${each.side} ${limit(each, summary)}`;

const warnings = (each, summary) =>
  `${prefix(each, summary)}${count(each.warned)} may ${CROSSES[each.side]} ${limit(each, summary)}`;

function soonest(each, summary) {
  // A title cannot isolate a name, so the marks that would reverse the words after it are dropped.
  const [{ location, crossing_at: time }] = each.soonest;
  const who = location.replace(/\p{Bidi_Control}/gu, "");
  const what = `may ${CROSSES[each.side]} ${limit(each, summary)} ${soon(time, summary.at)}`;
  return `${prefix(each, summary)}${who} ${what}${each.warned > 1 ? `, and so may ${count(each.warned - 1)} more` : ""}`;
}

const prefix = ({ quantity }, { crossings }) =>
  crossings.some((each) => each.quantity !== quantity) ? `${quantity}: ` : "";

function limit({ quantity, threshold }, summary) {
  const { unit } = quantityNamed(summary, quantity);
  return threshold === null ? "threshold" : [asSent(threshold), unit ?? []].flat().join(" ");
}

/** How many locations need attention now. It is 0 if the figures are out of date or rewound. */
const troubled = ({ summary, failure }) =>
  summary && !failure && choices.rewind !== "true" ? troubleCount(summary) : 0;

export function title(state) {
  const network =
    state.summary && `${troubled(state) ? `(${troubled(state)}) ` : ""}${state.summary.network}`;
  const texts = alarms(state).map(([, words, , forTitle]) => forTitle ?? words);
  return [...texts, network, "evar-raptor"].filter(Boolean).join(" · ");
}

/** The tab's icon shows alarms too, because a crowded tab bar hides the title. */
export const icon = (state) =>
  alarms(state).length || troubled(state) ? "static/alarm.svg" : "static/icon.svg";

export function alarmBar(state) {
  const all = state.summary ? alarms(state) : [];
  const shown = [
    ...all.slice(0, MOST_IN_BAR),
    troubled(state) > 0 && ["silent", `${count(troubled(state))} in trouble`, "verdict"],
  ];
  const links = shown
    .filter(Boolean)
    .map(([tone, words, panel]) => h(`a.badge.${tone}`, { href: `#${panel}` }, h("bdi", null, words)));
  return links.length > 0 && h("span", { id: "alarms", "data-key": "alarms" }, links);
}
