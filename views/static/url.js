// All browsing state lives in the URL.

import { first } from "./settings.js";

export const embedded = window.parent !== window;

// Kept beside the address bar because Safari refuses history changes that come too fast.
let state = new URLSearchParams(location.search);
/** @type {Map<string, { stack: string, newest: string }>} The stack that each choice of one was first shown as. */
const pins = new Map();
/** @type {number | undefined} */
let unwritten;
const TYPING_MS = 250;

/** @param {string} name */
export const get = (name) => state.get(name) ?? "";

/** `base` with `patch` applied. An empty value clears its parameter.
 * @param {string | Record<string, string>} patch */
export function merged(patch, base = state) {
  const next = new URLSearchParams(base);
  for (const [name, value] of new URLSearchParams(patch)) {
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

/** The newest stack there was when this one was first shown. */
export const newestSeen = () => pins.get(stackChoice())?.newest;

/** @param {string} choice @param {{ stack: string, newest: string } | undefined} shown */
export function pin(choice, shown) {
  if (shown && !pins.has(choice)) pins.set(choice, shown);
}

/** @param {URLSearchParams} params */
export function address(params) {
  const query = String(params).replaceAll("%2F", "/");
  return location.origin + location.pathname + (query && `?${query}`);
}

/** @param {URLSearchParams} next */
export function set(next, { replace = false } = {}) {
  const unchanged = String(next) === String(state);
  if (unwritten && !replace) write("replaceState"); // Back must return to what was typed
  state = next;
  clearTimeout(unwritten);
  // Writing history costs about as much as drawing the rows, so typing leaves it for a pause.
  if (replace) unwritten = setTimeout(write, TYPING_MS, "replaceState");
  else write(unchanged ? "replaceState" : "pushState");
}

/** @param {"pushState" | "replaceState"} how */
function write(how) {
  clearTimeout(unwritten);
  unwritten = undefined;
  try {
    history[how](null, "", address(state));
  } catch (error) {
    console.warn("The address bar could not be updated.", error);
  }
  tellHub();
}

/** @param {() => void} listener */
export function onBack(listener) {
  addEventListener("popstate", () => {
    clearTimeout(unwritten);
    unwritten = undefined;
    state = new URLSearchParams(location.search);
    tellHub();
    listener();
  });
}

// In a Space's frame, the Hub mirrors this in its own address bar.
function tellHub() {
  if (embedded) parent.postMessage({ queryString: String(ours()), hash: "" }, "https://huggingface.co");
}
