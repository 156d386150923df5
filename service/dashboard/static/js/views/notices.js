// What the reader must know before trusting the figures, and what the service refused.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { name } from "./parts.js";

const FRESH_REJECTION_SECONDS = 3600;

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
    summary.simulated &&
      notice(
        "demo",
        h("strong", null, "Simulated network. "),
        "Made-up thermometers, of which only a few can be read each second. Watch a front cross the map, ",
        "one sensor die and another stick. They are repaired, and then others fail.",
      ),
    summary.catching_up &&
      notice(
        "overdue",
        h("strong", null, "Estimates are catching up "),
        "with a large batch of readings. Statuses and ages are current.",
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

export function hasFreshRejections({ rejections: [newest] }) {
  return newest !== undefined && Date.now() - Date.parse(newest.time) < 1000 * FRESH_REJECTION_SECONDS;
}

/** Many senders never read a reply, so this is where their operator learns why. */
export function rejections(summary) {
  if (!summary.rejections.length) return null;
  const all = summary.readings.rejected;
  const items = summary.rejections.map(({ time, location, reason }) =>
    h(
      "li",
      null,
      h("time", null, moment(Date.parse(time) / 1000)),
      h("span", null, location !== null && [h("strong", null, name(location)), ": "], h("bdi", null, reason)),
    ),
  );
  return h(
    "details.panel",
    { id: "rejections", "data-key": "rejections", open: !summary.readings.accepted },
    h(
      "summary",
      null,
      h("h2", null, "Rejected readings"),
      h("span.aside", null, items.length < all ? `the last ${items.length} of ${count(all)}` : all),
    ),
    h("ul", null, items),
  );
}
