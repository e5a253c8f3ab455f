// All browsing state lives in the URL.

import { afterPaint } from "./dom.js";
import { first } from "./settings.js";

export const embedded = window.parent !== window;

// Kept beside the address bar because Safari refuses history changes that come too fast.
let state = new URLSearchParams(location.search);
/** @type {Map<string, { stack: string, newest: string }>} The stack that each choice of one was first shown as. */
const pins = new Map();
/** @type {"pushState" | "replaceState" | null} */
let unwritten = null;
/** @type {number | undefined} */
let pause;
/** The field whose edit is the latest step of the history, and is not over yet. */
let editing = "";
const TYPING_MS = 250;

/** @param {string} name */
export const get = (name) => state.get(name) ?? "";

/** @type {Record<string, (held: string[], given: string[]) => string[]>} As views/markup/links.py describes them. */
const EDITS = {
  add: (held, given) => [...held, ...given.filter((value) => !has(held, value))],
  drop: (held, given) => held.filter((value) => !has(given, value)),
  keep: (held, given) => held.filter((value) => has(given, value)),
};

/** @type {(values: string[], value: string) => boolean} */
const has = (values, value) => values.some((other) => other.toLowerCase() === value.toLowerCase());

/** @param {string | null} text */
const valuesIn = (text) => (text ?? "").split(",").flatMap((value) => value.trim() || []);

/** `base` with `patch` applied. An empty value clears its parameter, and `license.add=mit` edits one.
 * @param {string | Record<string, string>} patch */
export function merged(patch, base = state) {
  const next = new URLSearchParams(base);
  for (const [key, given] of new URLSearchParams(patch)) {
    const [name, edit] = key.split(".");
    const value = edit ? EDITS[edit](valuesIn(next.get(name)), valuesIn(given)).join() : given;
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return next;
}

/** @param {string[]} names */
export const only = (names, base = state) => new URLSearchParams([...base].filter(([name]) => names.includes(name)));

/** Without what is not ours, such as the token in a private Space's address. */
export const ours = () => only(first.parameters);

export const stackChoice = () => String(only(first.stack));

/** Our parameters, with the stack that is on screen: a new sweep must not change the default under a reader. */
export const pinned = () => merged(pins.get(stackChoice())?.stack ?? "", ours());

const linked = stackChoice();

/** The newest stack there was when the visitor chose this one. Whoever came by a link has seen none. */
export const newestSeen = () => (stackChoice() === linked ? "none" : pins.get(stackChoice())?.newest);

/** @param {string} choice @param {{ stack: string, newest: string } | undefined} shown */
export function pin(choice, shown) {
  if (shown && !pins.has(choice)) pins.set(choice, shown);
}

/** @param {URLSearchParams} params */
export function address(params) {
  const query = String(params).replaceAll("%2F", "/");
  return location.origin + location.pathname + (query && `?${query}`);
}

/** Writing history costs about as much as drawing the rows, so `replace` leaves it for a pause, and `late` until the
 * next frame is painted. That is only for a change that scrolls nothing, as Back returns to where the entry was written.
 * All that is typed in one `field` is one step, until `endEdit` or another change.
 * @param {URLSearchParams} next */
export function set(next, { replace = false, late = false, field = "" } = {}) {
  const unchanged = String(next) === String(state);
  if (field && unchanged) return;
  if (field && field === editing) replace = true;
  editing = field;
  if (unwritten === "pushState" || !replace) write(); // Back must return to what was typed
  state = next;
  clearTimeout(pause);
  unwritten = replace || unchanged ? "replaceState" : "pushState";
  if (replace) pause = setTimeout(write, TYPING_MS);
  else if (late) afterPaint().then(write);
  else write();
}

export function endEdit() {
  editing = "";
}

function write() {
  if (!unwritten) return;
  try {
    history[unwritten](null, "", address(state));
  } catch (error) {
    console.warn("The address bar could not be updated.", error);
  }
  unwritten = null;
  tellHub();
}

/** @param {() => void} listener */
export function onBack(listener) {
  addEventListener("popstate", () => {
    unwritten = null;
    endEdit();
    state = new URLSearchParams(location.search);
    tellHub();
    listener();
  });
}

// In a Space's frame, the Hub mirrors this in its own address bar.
function tellHub() {
  if (embedded) parent.postMessage({ queryString: String(ours()), hash: "" }, "https://huggingface.co");
}
