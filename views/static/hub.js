// Matches from the rest of the Hub, which is asked once the typing pauses.

import { markRow } from "./detail.js";
import { byId, fill } from "./dom.js";
import { channel, STALE } from "./net.js";
import { first } from "./settings.js";
import * as url from "./url.js";

const TYPING_PAUSE_MS = 450;
const requests = channel();
let asked = "";
/** @type {number | undefined} */
let pause;
/** @type {Promise<string | null> | null} */
let coming = null;

const query = () => url.get("q").trim() && String(url.only(["q", ...first.stack, ...first.workload], url.pinned()));

/** Drops the matches of an earlier search. */
export function forgetHub() {
  if (query() === asked) return;
  clearTimeout(pause);
  requests.cancel();
  asked = "";
  coming = null;
  show({ exact: "", hub: "" });
}

/** @param {{ exact: string, hub: string }} found */
function show({ exact, hub }) {
  fill(byId("exact"), exact);
  fill(byId("hub"), hub);
  byId("listed").classList.toggle("hub-matches", [byId("exact"), byId("hub")].some((place) => place.querySelector("tr")));
}

export function searchHubSoon() {
  clearTimeout(pause);
  if (query()) pause = setTimeout(searchHub, TYPING_PAUSE_MS);
}

/** Resolves to the id of the Hub's model with just that name, if it has one. */
export function searchHub() {
  clearTimeout(pause);
  // Asking twice would void the first reply, which Enter may be waiting for.
  if (!coming || query() !== asked) coming = ask();
  return coming;
}

/** @returns {Promise<string | null>} */
async function ask() {
  asked = query();
  const reply = await requests.request(`ui/hub?${asked}`);
  if (reply === STALE) return null;
  coming = null;
  if (!reply || reply.detail) return null;
  show(reply);
  markRow();
  if (reply.pending) searchHubSoon();
  return reply.best;
}
