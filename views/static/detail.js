// The detail panel.

import { adopt, afterPaint, all, byId, fill } from "./dom.js";
import { channel, request, STALE } from "./net.js";
import { dropPlan, fillAroundPlan, setUpPlan, showPlan } from "./plan.js";
import { first } from "./settings.js";
import * as url from "./url.js";

const RETRY_MS = 500;
const DIM_MS = 150;
const requests = channel();
const panel = byId("detail");
const NAMES = ["model", "tab", "from", "to", ...first.stack, ...first.workload];
/** @type {string | null} */
let wanted = "";
let shown = "";
/** @type {Promise<Record<string, string> | null> | null} */
let script = null;
/** @type {number | undefined} */
let retry;
/** @type {number | undefined} */
let dim;
let onLearned = () => {};

/** @param {string} model */
const addressOf = (model) => `ui/detail?${url.only(NAMES, url.merged({ model }, url.pinned()))}`;
const choice = () => url.get("model") && String(url.only(NAMES));

/** @param {() => void} listener Runs when late facts may have arrived. */
export function adoptDetail(listener) {
  onLearned = listener;
  adopt(panel);
  wanted = shown = choice();
  script = afterPaint().then(loadScript);
  setUpPlan(showDetail);
  showPlan();
  if (first.detail.pending) retry = setTimeout(onLearned, RETRY_MS);
}

/** Starts fetching a panel that is likely to be opened. @param {string} model */
export const expectDetail = (model) => requests.expect(addressOf(model));

/** The texts behind "Copy run.py" and "Copy all", or null if they cannot be had. */
export async function scriptTexts() {
  if (!(await script)) script = loadScript();
  return script;
}

export function markRow() {
  const model = url.get("model").toLowerCase();
  for (const row of all(model ? "tr[data-model]" : "tr.current")) {
    row.classList.toggle("current", row.dataset.model?.toLowerCase() === model);
  }
}

/** Shows the URL's model. `again` fetches it even if it is shown. */
export async function showDetail({ again = false, focus = false } = {}) {
  const query = choice();
  if (query === wanted && (!again || !query)) return;
  markRow();
  if (query !== wanted) dropPlan();
  wanted = query;
  clearTimeout(retry);
  if (!query) {
    requests.cancel();
    shown = "";
    document.title = first.title;
    fill(panel, "");
    return setOpen(false);
  }

  // While another answer is on its way, the old one's commands must not be copied.
  setBusy(query !== shown);
  if (!shown) {
    fill(panel, '<div class="empty"><progress aria-label="Loading"></progress></div>');
    setOpen(true);
  }
  const reply = await requests.request(addressOf(url.get("model")));
  if (reply === STALE) return;
  if (!reply?.html) {
    // What is shown stays. If it is another model's, it stays dimmed, with its buttons off.
    wanted = null;
    return setOpen(Boolean(shown));
  }
  setBusy(false);
  const sameModel = new URLSearchParams(shown).get("model") === url.get("model");
  shown = query;
  if (!sameModel && panel.scrollTop) panel.scrollTop = 0;
  if (fillAroundPlan(panel, reply.html)) script = afterPaint().then(loadScript);
  else scriptTexts(); // tries again if it failed
  showPlan();
  if (!sameModel && (url.embedded || !all(".list")[0].offsetParent)) panel.scrollIntoView();
  if (focus && !panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
  if (reply.pending) retry = setTimeout(onLearned, RETRY_MS);
  document.title = reply.title ?? first.title;
}

// Dimming restyles the whole panel, so it waits to see whether the answer is quick.
/** @param {boolean} busy */
function setBusy(busy) {
  panel.ariaBusy = String(busy);
  clearTimeout(dim);
  if (busy) dim = setTimeout(() => panel.classList.add("dimmed"), DIM_MS);
  else panel.classList.remove("dimmed");
}

/** @param {boolean} open */
function setOpen(open) {
  panel.hidden = !open;
  byId("app").classList.toggle("open", open);
}

// Highlighting is slow, so the script is fetched once the rest of the panel is painted.
async function loadScript() {
  const [code] = all("[data-script]", panel);
  const reply = code && (await request(`ui/script${code.dataset.script}`));
  if (code && !reply) {
    clearTimeout(retry);
    retry = setTimeout(onLearned, RETRY_MS);
  }
  if (!reply?.html) return null;
  code.innerHTML = reply.html;
  return reply;
}
