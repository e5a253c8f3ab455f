// The detail panel.

import { byId, fill } from "./dom.js";
import { STALE, channel, request } from "./net.js";
import * as url from "./url.js";

const RETRY_MS = 700;
const DIM_MS = 150;
const requests = channel();
const siteTitle = document.title;
let wanted = "";
let shown = "";
let script = null;
let retry;
let dim;

const queryFor = (model) => String(new URLSearchParams([["model", model], ...url.only(["tab", "from", "to", ...url.STACK])]));

/** Starts fetching a panel that is likely to be opened. */
export const expectDetail = (model) => requests.expect(`ui/detail?${queryFor(model)}`);

/** The texts behind "Copy" and "Copy all", or null if they cannot be had. */
export async function scriptTexts() {
  return (await script) ?? (script = loadScript());
}

export function markRow() {
  const model = url.get("model").toLowerCase();
  for (const row of document.querySelectorAll("#app tr[data-model]")) {
    row.classList.toggle("current", row.dataset.model.toLowerCase() === model);
  }
}

/** Shows the URL's model. `again` fetches it even if it is shown; `onLearned` runs when late facts have arrived. */
export async function showDetail({ again = false, focus = false, onLearned } = {}) {
  const panel = byId("detail");
  const query = url.get("model") && queryFor(url.get("model"));
  markRow();
  if (query === wanted && !again) return;
  wanted = query;
  clearTimeout(retry);
  if (!query) {
    requests.cancel();
    shown = "";
    document.title = siteTitle;
    fill(panel, "");
    return setOpen(false);
  }

  // While another model's answer is on its way, the old one's commands must not be copied.
  setBusy(query !== shown);
  if (!shown) {
    fill(panel, '<div class="empty"><progress aria-label="Loading"></progress></div>');
    setOpen(true);
  }
  const reply = await requests.request(`ui/detail?${query}`);
  if (reply === STALE) return;
  if (!reply?.html) {
    // What is shown stays. If it is another model's, it stays dimmed, with its buttons off.
    wanted = null;
    return setOpen(Boolean(shown));
  }
  setBusy(false);
  const sameModel = new URLSearchParams(shown).get("model") === url.get("model");
  shown = query;
  document.title = reply.title ? `${reply.title} · ${siteTitle}` : siteTitle;
  if (fill(panel, reply.html)) script = new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(loadScript);
  else scriptTexts(); // tries again if it failed
  if (!sameModel) {
    panel.scrollTop = 0;
    if (url.embedded || !document.querySelector("#app .list").offsetParent) panel.scrollIntoView();
  }
  if (focus && !panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
  if (reply.pending) retry = setTimeout(onLearned, RETRY_MS);
}

// Dimming restyles the whole panel, so it waits to see whether the answer is quick.
function setBusy(busy) {
  const panel = byId("detail");
  panel.ariaBusy = String(busy);
  clearTimeout(dim);
  if (busy) dim = setTimeout(() => panel.classList.add("dimmed"), DIM_MS);
  else panel.classList.remove("dimmed");
}

function setOpen(open) {
  byId("detail").hidden = !open;
  byId("app").classList.toggle("open", open);
}

// Highlighting is slow, so the script is fetched once the rest of the panel is painted.
async function loadScript() {
  const code = byId("detail").querySelector("[data-script]");
  const reply = code && (await request(`ui/script${code.dataset.script}`));
  if (!reply?.html) return null;
  code.innerHTML = reply.html;
  return reply;
}
