// Everything outside the panel: the server sends named parts, and only those that changed are replaced.

import { markRow } from "./detail.js";
import { announce, byId, fill } from "./dom.js";
import { STALE, channel } from "./net.js";
import * as url from "./url.js";

const TYPING_PAUSE_MS = 450;
const DIM_MS = 500;
const pages = channel();
const hub = channel();
let wanted = null;
let askedHub = null;
let pause;
let dim;
let arriving;

/** Whether the server is refreshing its data, so that the page should look again soon. */
export let busy = true;

/** Changes when the server loads other results. */
export let edition = "";

/** Resolves to whether the page now matches the URL. `again` fetches it even if nothing in the URL changed. */
export function showPage({ again = false } = {}) {
  const query = String(url.without(["model", "__theme"]));
  if (query !== wanted || again) arriving = load(query);
  return arriving;
}

async function load(query) {
  const moved = query !== wanted;
  wanted = query;
  if (hubQuery() !== askedHub) forgetHub();
  if (moved) dim ??= setTimeout(() => byId("app").classList.add("behind"), DIM_MS);
  const reply = await pages.request(`ui/page?${query}`);
  if (reply === STALE) return arriving;
  clearTimeout(dim);
  dim = null;
  byId("app").classList.remove("behind");
  if (reply?.parts) {
    ({ busy, edition } = reply);
    for (const part of document.querySelectorAll("#app [data-part]")) fill(part, reply.parts[part.dataset.part] ?? "");
    byId("app").dataset.show = reply.show;
    markRow();
    if (moved) announce(byId("count")?.textContent ?? "");
    if (reply.show === "models") askHub();
  } else {
    wanted = null;
  }
  // The pickers must say what the table shows, whatever was chosen in between.
  if (moved) document.querySelector("#app .toolbar").reset();
  return Boolean(reply?.parts);
}

const hubQuery = () => url.get("q").trim() && String(url.only(["q", ...url.STACK]));

function forgetHub() {
  clearTimeout(pause);
  hub.cancel();
  askedHub = null;
  fill(byId("exact"), "");
  fill(byId("hub"), "");
}

function askHub() {
  const query = hubQuery();
  if (!query) return;
  clearTimeout(pause);
  pause = setTimeout(async () => {
    askedHub = query;
    const reply = await hub.request(`ui/hub?${query}`);
    if (reply === STALE || !reply || reply.detail) return;
    fill(byId("exact"), reply.exact);
    fill(byId("hub"), reply.hub);
    markRow();
  }, TYPING_PAUSE_MS);
}
