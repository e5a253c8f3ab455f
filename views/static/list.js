// Everything outside the panel: the server sends named parts, and only those that changed are replaced.

import { pauseAhead, resumeAhead } from "./ahead.js";
import { markRow } from "./detail.js";
import { adopt, afterPaint, afterPress, all, announce, byId, fill } from "./dom.js";
import { forgetHub, searchHubSoon } from "./hub.js";
import { request } from "./net.js";
import { first } from "./settings.js";
import * as url from "./url.js";
import { showFaults } from "./workload.js";

const DIM_MS = 500;
const SHORT_WINDOW_PX = 1000; // the 22 rows that .drawing leaves reach past it
const parts = all("[data-part]");
/** @type {number | undefined} */
let dim;
let turn = 0;
let arriving = Promise.resolve(true);

const queryOf = (params = url.ours()) => String(url.merged({ model: "" }, params));

/** @type {string | null} */
let wanted = queryOf();

/** The server's last reply: whether it is busy loading, which results it has, and what Enter should open. */
export let page = first.page;

export function adoptPage() {
  parts.forEach(adopt);
  settle(url.stackChoice());
}

/** Resolves to whether the page now matches the URL. `again` fetches it even if nothing in the URL changed. */
export function showPage({ again = false } = {}) {
  const query = queryOf();
  if (query !== wanted || again) arriving = load(query);
  return arriving;
}

/** @param {string} query @returns {Promise<boolean>} */
async function load(query) {
  const moved = query !== wanted;
  const choice = url.stackChoice();
  const mine = ++turn;
  wanted = query;
  if (moved) pauseAhead();
  const coming = request(`ui/page?${queryOf(url.merged({ since: url.newestSeen() ?? "" }, url.pinned()))}`);
  forgetHub();
  if (moved) dim ??= setTimeout(() => byId("app").classList.add("behind"), DIM_MS);
  const reply = await coming;
  await afterPress();
  if (mine !== turn) return arriving;
  resumeAhead();
  clearTimeout(dim);
  dim = undefined;
  byId("app").classList.remove("behind");
  if (reply?.parts) {
    page = reply;
    if (moved) drawVisibleRowsFirst();
    for (const part of parts) fill(part, reply.parts[part.dataset.part ?? ""] ?? "");
    if (byId("app").dataset.show !== reply.show) byId("app").dataset.show = reply.show;
    if (moved) announce(byId("count")?.textContent ?? "");
    settle(choice);
  } else {
    wanted = null;
  }
  // The pickers must say what the table shows, whatever was chosen in between.
  for (const option of moved ? all(".toolbar option[selected]:not(:checked)") : []) {
    /** @type {HTMLOptionElement} */ (option).selected = true;
  }
  return Boolean(reply?.parts);
}

// Rows below the window are more than half of the layout, so they follow a frame later.
function drawVisibleRowsFirst() {
  if (scrollY > 0 || innerHeight > SHORT_WINDOW_PX || url.embedded) return;
  byId("table").classList.add("drawing");
  afterPaint().then(() => byId("table").classList.remove("drawing"));
}

/** Whether the last request was refused or lost, so that the page does not match the URL. */
export const isBehind = () => wanted === null;

/** @param {string} choice */
function settle(choice) {
  url.pin(choice, page.pin);
  markRow();
  showFaults(page.faults ?? {});
  if (page.show === "models") searchHubSoon();
}
