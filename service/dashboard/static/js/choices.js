// What the reader has chosen. It lives in the address, so that any view can be linked to.

const DEFAULTS = {
  network: null,
  location: null,
  gateway: null,
  status: null,
  find: "",
  order: "trouble",
  offset: "0",
  cycles: "25",
  rewind: "false",
};

const address = new URLSearchParams(window.location.search);
export const choices = Object.fromEntries(
  Object.entries(DEFAULTS).map(([name, usual]) => [name, address.get(name) ?? usual]),
);

export function choose(changes) {
  if ("network" in changes) Object.assign(choices, DEFAULTS);
  if (["status", "find", "order"].some((name) => name in changes)) choices.offset = DEFAULTS.offset;
  Object.assign(choices, changes);
  const unusual = Object.entries(choices).filter(([name, value]) => value !== DEFAULTS[name]);
  history.replaceState(null, "", `?${new URLSearchParams(unusual)}`);
}

/** Attributes that make a click on an element choose these. */
export const choosing = (changes) => ({ "data-choose": JSON.stringify(changes) });
