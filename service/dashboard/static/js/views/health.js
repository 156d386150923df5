// The top row: is the network healthy, has it warmed up, and are readings coming in?

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { count, duration, moment, plural } from "../format.js";
import { hasFreshRejections } from "./notices.js";
import { bar, hasPolls, locationButton, more, name, total, troubleCount } from "./parts.js";

const GATEWAYS_NAMED = 3;

export function health(summary) {
  return h("div.tiles", { "data-key": "tiles" }, verdict(summary), phase(summary), traffic(summary));
}

function tile(id, label, headline, ...body) {
  return h("section.panel.tile", { id }, h("h2", null, label), headline, body);
}

function verdict(summary) {
  const [tone, headline, detail] = judgement(summary);
  const { ok, disabled, ...others } = summary.health;
  const { overdue, virtual } = summary.counts;
  return tile(
    "verdict",
    "Health",
    h(`p.headline.${tone}`, { role: "status" }, headline),
    bar("Locations by status", [
      ...Object.entries(others),
      ["overdue", overdue],
      ["ok", Math.max(ok - overdue, 0)],
      ["disabled", disabled - virtual],
    ]),
    h("p.detail", null, detail),
  );
}

/** Returns [CSS class, headline, detail] for the most serious thing that is wrong. */
function judgement(summary) {
  const { health: counts, newest, at } = summary;
  const troubled = troubleCount(summary);
  // A virtual sensor has nothing that could fail, so it counts as neither well nor unwell.
  const { overdue, virtual, disabled } = summary.counts;
  const all = total(summary) - virtual;
  const missing = summary.gateways.filter((each) => each.quiet);
  if (summary.quiet && choices.rewind !== "true") {
    return [
      "silent",
      `No new reading for ${duration(at - newest)}`,
      [
        `The newest is dated ${moment(newest)}. `,
        h("button.link", choosing({ rewind: "true" }), "Show the network as it was then"),
      ],
    ];
  }
  const findings = [
    ...quietGateways(missing, at),
    ...summary.troubles.map(finding),
    overdue > 0 && overdueNodes(overdue),
    summary.shifts && shifted(summary.shifts),
  ];
  if (troubled)
    return [
      "silent",
      `${count(troubled)} of ${plural(all, "location")} need${troubled === 1 ? "s" : ""} attention`,
      findings,
    ];
  if (missing.length) return ["silent", `${plural(missing.length, "gateway")} stopped asking`, findings];
  if (newest === null)
    return ["new", "Waiting for the first reading", `${plural(total(summary), "location")} registered.`];
  if (overdue)
    return [
      "overdue",
      `${count(overdue)} of ${plural(all, "location")} ${overdue === 1 ? "is" : "are"} overdue`,
      findings,
    ];
  if (summary.shifts)
    return ["shifted", `${plural(summary.shifts.locations, "sensor")} may be reading wrong`, findings];
  if (counts.ok === all)
    return [
      "ok",
      all === 1 ? "The one location is healthy" : `All ${count(all)} locations are healthy`,
      "None is silent, stuck, suspect or stale.",
    ];
  const tally = `${count(counts.ok)} healthy${disabled ? `, ${count(disabled)} disabled` : ""}.`;
  if (counts.new) return ["new", `${count(counts.new)} of ${plural(all, "location")} not read yet`, tally];
  return counts.ok
    ? ["ok", "Nothing needs attention", tally]
    : ["disabled", "Every location is disabled", tally];
}

function overdueNodes(overdue) {
  return h(
    "span.finding",
    null,
    h("button.link.more", choosing({ status: "overdue", find: "" }), plural(overdue, "node")),
    ` should have woken by now, and ${overdue === 1 ? "has" : "have"} not reported. `,
  );
}

function shifted({ locations: all, first: [{ location }] }) {
  return h(
    "span.finding",
    null,
    locationButton(location),
    all > 1 ? ` and ${count(all - 1)} more have ` : " has ",
    h("a.shifted", { href: "#shifts" }, h("strong", null, "shifted")),
    " against the others.",
  );
}

const inQuantity = (quantities) => quantities.length > 0 && { quantity: quantities[0] };

function finding({ status, count: all, first }) {
  const names = first.map(([location, quantities], place) => [
    place > 0 && ", ",
    locationButton(location, inQuantity(quantities)),
    quantities.length > 0 && [" (", name(quantities.join(", ")), ")"],
  ]);
  return h(
    "span.finding",
    null,
    names,
    more(all - names.length, { status, ...inQuantity(first[0][1]) }),
    all === 1 ? " is " : " are ",
    h(`strong.${status}`, null, status),
    ". ",
  );
}

function quietGateways(missing, at) {
  return missing
    .slice(0, GATEWAYS_NAMED)
    .map(({ gateway, asked_at: askedAt }) =>
      h(
        "span.finding",
        null,
        gateway ? ["Gateway ", name(gateway)] : "The unnamed gateway",
        ` has not asked for ${duration(at - askedAt)}. `,
      ),
    );
}

function phase(summary) {
  const {
    settings: { policy },
    warmed_up: warm,
  } = summary;
  const enabled = total(summary) - summary.health.disabled;
  const baseline = { sequential: "Round robin", random: "Random" }[policy];
  const informed = summary.phase === "informed";
  return tile(
    "phase",
    ["Phase", h("span.aside", null, policy)],
    h("p.headline", null, baseline ?? (informed ? "Informed" : "Warming up")),
    bar("Warm-up", [
      ["warm", warm],
      ["cold", enabled - warm],
    ]),
    h(
      "p.detail",
      null,
      `${count(warm)} of ${count(enabled)} warmed up. `,
      !baseline && hasPolls(summary) && (informed ? "Polling by score." : "Polling in turn for now."),
    ),
  );
}

function traffic(summary) {
  const { accepted, duplicate, late, rejected } = summary.readings;
  // If only one of an item's values is bad, the item counts as accepted but the value is listed.
  const refused = rejected ? `${count(rejected)} rejected` : "some values rejected";
  const others = [
    summary.rejections.length > 0 &&
      h(hasFreshRejections(summary) ? "a.silent" : "a", { href: "#rejections" }, refused),
    late > 0 && `${count(late)} late`,
    duplicate > 0 && `${count(duplicate)} duplicate`,
  ].filter(Boolean);
  return tile(
    "traffic",
    "Readings",
    h("p.headline", null, count(accepted), h("span.aside", null, " accepted")),
    bar("Readings by outcome", [
      ["warm", accepted],
      ["cold", duplicate],
      ["stale", late],
      ["silent", rejected],
    ]),
    h(
      "p.detail",
      null,
      others.map((each, place) => [each, place < others.length - 1 ? ", " : ". "]),
      summary.usual_gap &&
        `A location ${summary.quiet ? "was" : "is"} read about every ${duration(summary.usual_gap)}.`,
    ),
  );
}
