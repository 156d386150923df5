// The list that a gateway would get now, and why each location is on it.

import { choosing } from "../choices.js";
import { h } from "../dom.js";
import { count, duration, moment } from "../format.js";
import { hasPolls, menu, name, panel, total } from "./parts.js";

const SHOWN = 8;
const NONE_ELIGIBLE =
  "No location is eligible: each is disabled, asleep, out of this gateway's reach, or within its minimum interval.";
const NOBODY_POLLS = "No gateway has asked for a schedule. Devices that report by themselves need none.";
const LABELS = {
  evar: "Most to learn",
  "warm-up": "Warm-up",
  overdue: "Overdue",
  retry: "Retry",
  baseline: "Baseline",
};
const RETRIES = { silent: "Gave no usable answer", suspect: "To check a wild reading" };
const HEED_THRESHOLDS = ["evar-raptor", "evar-field"];
const POLICY_GROUNDS = {
  sequential: "It is its turn",
  random: "Drawn at random",
  "evar-field": "Tells most about the rest",
};

export function next(summary) {
  const { gateway, gateways, next: picks } = summary;
  const sensors = total(summary) - summary.counts.virtual;
  const k = Math.min(gateway.k, sensors);
  const options = gateways.map((each) => [
    each.gateway,
    each.gateway ? `Gateway ${each.gateway}` : "Unnamed gateway",
  ]);
  const share = gateways.length > 1 ? `${count(k)} each step` : `${count(k)} of ${count(sensors)} each step`;
  const reports = summary.counts.watching > 0 && ", counting watching nodes' reports";
  const cut = picks.length === SHOWN && k > SHOWN && `; these are the first ${SHOWN}`;
  return panel(
    "next",
    ["Next to poll", h("span.aside", null, share, reports, cut)],
    (gateways.length > 1 || gateway.gateway !== "") && menu("gateway", "Gateway", options, gateway.gateway),
    picks.length
      ? h(
          "ol.picks",
          { "data-hold": true, "data-key": JSON.stringify([summary.network, gateway.gateway]) },
          picks.map((pick, place) => card(pick, place, summary.settings.policy)),
        )
      : h("p.nothing", null, whyNone(summary)),
    picks.length > 0 && !hasPolls(summary) && h("p.caption", null, NOBODY_POLLS),
    resting(summary),
  );
}

function resting({ counts, next_wake: nextWake }) {
  const groups = ["watching", "asleep"]
    .filter((each) => counts[each])
    .map((each) => `${count(counts[each])} ${each}`);
  return (
    groups.length > 0 &&
    h("p.caption", null, `${groups.join(" and ")}; the next wakes at ${moment(nextWake)}.`)
  );
}

function whyNone({ catching_up: catchingUp, counts }) {
  if (catchingUp) return "Waiting for the estimates.";
  return counts.asleep + counts.watching && !counts.ok
    ? "None. The nodes report by themselves."
    : NONE_ELIGIBLE;
}

function card(pick, place, policy) {
  return h(
    "li",
    { "data-key": `${place} ${pick.location}` },
    h(
      "button.pick",
      choosing({ location: pick.location }),
      h("span.who", null, h("span.rank", null, place + 1), name(pick.location)),
      h(
        "span.when",
        null,
        h(`span.reason.${pick.reason}`, null, LABELS[pick.reason]),
        pick.age_seconds !== null && `${duration(pick.age_seconds)} old`,
      ),
      h("span.why", null, why(pick, policy)),
    ),
  );
}

function why({ reason, status, warned, age_seconds: age, relative_gain_rate: rate }, policy) {
  if (reason === "retry") return RETRIES[status] ?? "Its answer is still awaited";
  if (reason === "overdue") return "Has waited too long";
  if (reason === "warm-up") return age === null ? "Has never been read" : "Needs more readings";
  if (warned && HEED_THRESHOLDS.includes(policy)) return "May cross its threshold";
  if (policy !== "evar-raptor" || rate === null) return POLICY_GROUNDS[policy] ?? "High predicted gain";
  // The gain rate is proportional to the square of the change in readings, hence the root.
  return `Varies ${Math.sqrt(rate).toFixed(1)}× average`;
}
