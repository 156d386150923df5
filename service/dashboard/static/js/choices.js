// What the reader has chosen. It lives in the address, so any view can be shared, and Back works.

const DEFAULTS = {
  network: null,
  quantity: null,
  location: null,
  gateway: null,
  status: null,
  find: "",
  order: "trouble",
  offset: "0",
  cycles: "25",
  rewind: "false",
};

export const choices = {};

export function readAddress() {
  const given = new URLSearchParams(window.location.search);
  for (const [name, usual] of Object.entries(DEFAULTS)) choices[name] = given.get(name) ?? usual;
}

export function choose(changes) {
  const before = address();
  const typingOn = "find" in changes && choices.find !== "";
  if ("network" in changes) Object.assign(choices, DEFAULTS);
  if (["quantity", "status", "find", "order"].some((name) => name in changes))
    choices.offset = DEFAULTS.offset;
  Object.assign(choices, changes);
  history[typingOn || address() === before ? "replaceState" : "pushState"](null, "", address());
}

/** For a choice that the page made itself. Back skips it. */
export function settleOn(changes) {
  Object.assign(choices, changes);
  history.replaceState(null, "", address());
}

/** Attributes that make a click on an element choose these. */
export const choosing = (changes) => ({ "data-choose": JSON.stringify(changes) });

function address() {
  const unusual = Object.entries(choices).filter(([name, value]) => value !== DEFAULTS[name]);
  return `?${new URLSearchParams(unusual)}`;
}
