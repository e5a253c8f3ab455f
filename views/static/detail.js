// The detail panel.

import { heldPanel, PANEL_NAMES, panelQuery } from "./ahead.js";
import { adopt, afterPaint, afterPress, all, announce, byId, fill } from "./dom.js";
import { request } from "./net.js";
import { dropPlan, showPlan } from "./plan.js";
import { first } from "./settings.js";
import { bringSide } from "./side.js";
import * as url from "./url.js";
import { hasThisWorkload, workloadIn } from "./workload.js";

const RETRY_MS = 500;
const DIM_MS = 150;
const PASSING_MS = 200;
const panel = byId("detail");
/** @type {string | null} */
let wanted = "";
let shown = "";
let turn = 0;
/** @type {Record<string, string>} */
let texts = {};
/** @type {number | undefined} */
let retry;
/** @type {number | undefined} */
let dim;
let onLearned = () => {};

const choice = () => url.get("model") && String(url.only(PANEL_NAMES));

/** @param {() => void} listener Runs when late facts may have arrived. */
export function adoptDetail(listener) {
  onLearned = listener;
  adopt(panel);
  wanted = shown = choice();
  showScript(first.detail.texts);
  afterPaint().then(colourScript);
  showPlan();
  if (first.detail.pending) retry = setTimeout(onLearned, RETRY_MS);
}

/** The texts behind "Copy run.py" and "Copy all", which came with the panel. */
export const scriptTexts = () => texts;

export function markRow() {
  const model = url.get("model").toLowerCase();
  for (const row of all(model ? "tr[data-model]" : "tr.current")) {
    const link = row.dataset.model?.toLowerCase() === model ? row.querySelector("a") : null;
    row.classList.toggle("current", link !== null && (!workloadIn(link).size || hasThisWorkload(link)));
  }
}

/** Shows the URL's model. `again` fetches it even if it is shown. `passing` is for an arrow key, which may move on. */
export async function showDetail({ again = false, focus = false, passing = false } = {}) {
  const query = choice();
  if (focus && query && query === shown) takeFocus();
  if (query === wanted && (!again || !query)) return;
  afterPaint().then(markRow); // it repaints the table, which the panel need not wait for
  if (query !== wanted) dropPlan();
  wanted = query;
  clearTimeout(retry);
  const mine = ++turn;
  if (!query) {
    shown = "";
    document.title = first.title;
    fill(panel, "");
    return setOpen(false);
  }

  const held = query === shown ? null : heldPanel(url.get("model"));
  // While another answer is on its way, the old one's commands must not be copied.
  setBusy(!held && query !== shown);
  if (held && isSameModel()) await afterPress(); // leaving the workload for a button in the panel redraws it
  if (mine !== turn) return;
  if (held) draw(held, focus);
  else if (!shown) {
    fill(panel, '<div class="empty"><progress aria-label="Loading"></progress></div>');
    setOpen(true);
  }
  // A held panel is asked for all the same, since there may be news, but not for each row that an arrow key passes.
  if (held) await (passing ? new Promise((done) => setTimeout(done, PASSING_MS)) : afterPaint());
  if (mine !== turn) return;
  const coming = request(`ui/detail?${panelQuery(url.get("model"))}`);
  if (held) showPlan();
  const reply = await coming;
  await afterPress();
  if (mine !== turn) return;
  if (!reply?.html) {
    // What is shown stays. If it is another model's, it stays dimmed, with its buttons off.
    wanted = null;
    return setOpen(Boolean(shown));
  }
  setBusy(false);
  const hasNews = held && held.html !== reply.html;
  if (!held || hasNews) {
    draw(reply, focus && !held);
    showPlan();
  } else showScript(reply.texts);
  afterPaint().then(() => (mine === turn ? colourScript() : null));
  if (reply.pending || hasNews) retry = setTimeout(onLearned, RETRY_MS); // the rows may be behind too
  if (document.title !== reply.title && !panel.contains(document.activeElement)) announce(reply.summary ?? "");
  document.title = reply.title ?? first.title;
}

const isSameModel = () => new URLSearchParams(shown).get("model") === url.get("model");

/** @param {import("./ahead.js").Panel} drawn @param {boolean} focus */
function draw(drawn, focus) {
  const sameModel = isSameModel();
  shown = choice();
  setOpen(true);
  fill(panel, drawn.html);
  showScript(drawn.texts);
  if (sameModel) return focus && takeFocus();
  // These read the layout, so they come after every change to it.
  if (panel.scrollTop) panel.scrollTop = 0;
  const isAlone = !all(".list")[0].offsetParent;
  if (isAlone) panel.scrollIntoView();
  else bringSide();
  if (focus) takeFocus();
}

function takeFocus() {
  if (!panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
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

/** @param {typeof texts | undefined} latest */
function showScript(latest) {
  texts = latest ?? {};
  for (const code of all("[data-script]:empty", panel)) code.textContent = texts["run.py"];
}

// Colouring is slow, so it is fetched once the rest of the panel is painted.
async function colourScript() {
  const [code] = all("[data-script]:not([data-coloured])", panel);
  if (!code) return;
  code.dataset.coloured = "";
  const reply = await request(`ui/script${code.dataset.script}`);
  if (!reply) delete code.dataset.coloured;
  else if (reply.text === texts["run.py"]) code.innerHTML = reply.html;
}
