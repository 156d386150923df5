// The warnings at the top of the page, and the lists of rejections and faults at the bottom.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { count, moment, plural, unixSeconds } from "../format.js";
import { name } from "./parts.js";

const CLOCKS_NAMED = 3;
const FRESH_REJECTION_SECONDS = 3600;
const FRESH_LOST_TIMES_SECONDS = 86_400;

export function notices({ summary, failure, updated }) {
  const notice = (kind, ...words) =>
    h(`p.notice.${kind}`, { "data-key": kind, role: kind === "away" && "alert" }, words);
  return [
    failure &&
      notice(
        "away",
        h("strong", null, "Not live: "),
        `${failure.message}. These figures are from ${moment(updated / 1000)}, and the page keeps trying.`,
      ),
    choices.location !== null &&
      !summary.history &&
      !failure &&
      notice(
        "unknown",
        h("strong", null, "There is no location ", name(choices.location), " in this network. "),
        "It may have been deleted, or the address may be mistyped. ",
        h("button.link", choosing({ location: null }), "Dismiss"),
      ),
    summary.risks.length > 0 &&
      notice(
        "risk",
        h("strong", null, "Stored readings could be lost: "),
        `${summary.risks.join(". Also, ")}.`,
      ),
    summary.mixed_series.length > 0 &&
      notice(
        "mixed",
        h("strong", null, "Different sensors may be stored as one. "),
        h("a", { href: "#mixed-series" }, "See which"),
      ),
    summary.clock_faults.length > 0 &&
      notice(
        "clock",
        h("strong", null, "Check the clock at "),
        summary.clock_faults
          .slice(0, CLOCKS_NAMED)
          .map(({ location }, place) => [place > 0 && ", ", name(location)]),
        summary.clock_faults.length > CLOCKS_NAMED ? " and others. " : ". ",
        h("a", { href: "#clocks" }, "See why"),
      ),
    summary.lost_times.some(({ until }) => summary.at - unixSeconds(until) < FRESH_LOST_TIMES_SECONDS) &&
      notice(
        "lost",
        h("strong", null, "Some readings are older than they look. "),
        "They waited in the MQTT broker, and had no time of their own. ",
        h("a", { href: "#lost-times" }, "See which"),
      ),
    summary.unmet_max_age &&
      notice(
        "unmet",
        h("strong", null, "Locations will wait longer than you asked: "),
        `${summary.unmet_max_age.reason}.`,
      ),
    summary.simulated &&
      notice(
        "demo",
        h("strong", null, "Simulated network. "),
        "These weather stations are made up, and their weather is sped up. ",
        "Watch the warnings run ahead of a frost, one station die and another get stuck.",
      ),
    summary.catching_up &&
      notice(
        "overdue",
        h("strong", null, "Estimates are catching up "),
        "with a large batch of readings. Statuses and ages are current; estimates and chances are not known yet.",
      ),
    choices.rewind === "true" &&
      notice(
        "rewound",
        h("strong", null, "Not the present. "),
        `This is the network at its newest reading, ${moment(summary.at)}. `,
        h("button.link", choosing({ rewind: "false" }), "Back to now"),
      ),
  ];
}

export function hasFreshRejections({ rejections: [newest], at }) {
  return newest !== undefined && at - unixSeconds(newest.time) < FRESH_REJECTION_SECONDS;
}

/** Many devices ignore the service's reply, so this list is where their operator sees the reasons. */
export function rejections({ rejections: latest, readings: { accepted, rejected } }) {
  const items = latest.map(({ time, location, reason }) => [
    h("time", null, moment(unixSeconds(time))),
    remark(location, reason),
  ]);
  const aside = items.length < rejected ? `the last ${items.length} of ${count(rejected)}` : items.length;
  return remarks("rejections", "Rejected readings", aside, items, !accepted);
}

export function mixedSeries({ mixed_series: mixed }) {
  const items = mixed.map(({ location, reason }) => remark(location, reason));
  return remarks("mixed-series", "Mixed series", items.length, items, false);
}

export function clockFaults({ clock_faults: faults }) {
  const items = faults.map(({ location, reason }) => remark(location, reason));
  return remarks("clocks", "Wrong clocks", items.length, items, false);
}

export function lostTimes({ lost_times: lost }) {
  const items = lost.map(({ location, readings, since, until, reason }) => {
    const taken = since === null ? "earlier" : `since ${moment(unixSeconds(since))}`;
    return [
      h("time", null, moment(unixSeconds(until))),
      remark(location, `${plural(readings, "reading")} taken ${taken}; ${reason}`),
    ];
  });
  return remarks("lost-times", "Lost times", items.length, items, false);
}

function remarks(id, heading, aside, items, open) {
  if (!items.length) return null;
  return h(
    "details.panel.remarks",
    { id, "data-key": id, open },
    h("summary", null, h("h2", null, heading), h("span.aside", null, aside)),
    h(
      "ul",
      null,
      items.map((item) => h("li", null, item)),
    ),
  );
}

const remark = (location, reason) =>
  h("span", null, location !== null && [h("strong", null, name(location)), ": "], h("bdi", null, reason));
