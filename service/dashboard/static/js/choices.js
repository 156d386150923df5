// What the reader has chosen. It is kept in the URL, so that any view can be shared and Back works.

const DEFAULTS = {
  network: null,
  quantity: null,
  location: null,
  gateway: null,
  status: null,
  find: "",
  order: "trouble",
  offset: "0",
  gaps: "25",
  rewind: "false",
};

export const choices = {};

export function readAddress() {
  const given = new URLSearchParams(window.location.search);
  for (const [name, usual] of Object.entries(DEFAULTS)) choices[name] = given.get(name) ?? usual;
}

/** Applies the reader's changes. Typing a word into Find adds just one entry to the browser's history. */
export function choose(changes) {
  const before = address();
  const typingOn = "find" in changes && choices.find !== "";
  if ("network" in changes) Object.assign(choices, DEFAULTS);
  if (["quantity", "status", "find", "order"].some((name) => name in changes))
    choices.offset = DEFAULTS.offset;
  Object.assign(choices, changes);
  history[typingOn || address() === before ? "replaceState" : "pushState"](null, "", address());
}

/** Records a choice that the page made itself. It adds no entry to the browser's history. */
export function settleOn(changes) {
  Object.assign(choices, changes);
  history.replaceState(null, "", address());
}

/** The attributes that make a click on an element apply `changes` to the choices. */
export const choosing = (changes) => ({ "data-choose": JSON.stringify(changes) });

function address() {
  const unusual = Object.entries(choices).filter(([name, value]) => value !== DEFAULTS[name]);
  return `?${new URLSearchParams(unusual)}`;
}
