// The panels of the rows in view, fetched while the page is idle so that opening one needs no round trip.

import { all } from "./dom.js";
import { onReply } from "./net.js";
import { first } from "./settings.js";
import * as url from "./url.js";

const IDLE_MS = 250;
const PATIENCE_MS = 10_000;
const MARGIN = "150px 0px"; // the rows that an arrow key reaches next
const MOST_ASKED = 50; // the server refuses more
const MOST_HELD = 150;
// The page looks for news every 15 s. After a longer silence, as in a hidden tab, it may have missed a refresh.
const TRUSTED_MS = 20_000;
// The basis keeps changing, so a page that nobody is using must not keep up with it.
const UNATTENDED_MS = 60_000;

/** The parameters that a panel depends on. */
export const PANEL_NAMES = ["model", "tab", "from", "to", ...first.stack, ...first.workload];

/** @typedef {{ html: string, texts: Record<string, string>, pending?: boolean, title?: string, summary?: string }} Panel */
/** @type {Map<string, Panel | null>} By query. Null where only the Hub could tell. */
const held = new Map();
/** What the server makes panels from, as it last said: its results, and its look-ups on the Hub. */
let basis = first.page.basis;
let heardAt = Date.now();
let usedAt = Date.now();
let isPaused = false;
/** @type {number | undefined} */
let idle;
/** @type {IntersectionObserver | undefined} */
let watcher;
/** @type {AbortController | undefined} */
let running;

/** Sorted, because a held panel must be found whatever order the URL is in by then. @param {string} model */
export function panelQuery(model) {
  const query = url.only(PANEL_NAMES, url.merged({ model }, url.pinned()));
  query.sort();
  return String(query);
}

/** @param {string} model */
export const heldPanel = (model) => (Date.now() - heardAt < TRUSTED_MS && held.get(panelQuery(model))) || null;

export function setUpAhead() {
  onReply((reply) => {
    if (reply.basis === undefined) return;
    hear(reply.basis);
    lookSoon();
  });
  for (const kind of ["pointermove", "pointerdown", "wheel", "keydown"]) addEventListener(kind, onUse, true);
  new MutationObserver(lookSoon).observe(all(".list")[0], { childList: true, subtree: true });
  lookSoon();
}

/** Other rows are on their way, and must have the line and the server to themselves. */
export function pauseAhead() {
  isPaused = true;
  clearTimeout(idle);
  watcher?.disconnect();
  running?.abort();
}

export function resumeAhead() {
  isPaused = false;
  lookSoon();
}

const isUnattended = () => Date.now() - usedAt > UNATTENDED_MS;

function onUse() {
  if (isUnattended()) lookSoon();
  usedAt = Date.now();
}

/** @param {string[]} latest */
function hear(latest) {
  heardAt = Date.now();
  if (String(latest) === String(basis)) return;
  // A look-up can change only a panel that was waiting for one.
  for (const [query, panel] of held) if (latest[0] !== basis[0] || !panel || panel.pending) held.delete(query);
  basis = latest;
  running?.abort(); // its reply may be older than this news
}

function lookSoon() {
  clearTimeout(idle);
  if (!isPaused) idle = setTimeout(look, IDLE_MS);
}

// An observer, because in a Space's frame it is the page outside that scrolls. Its first report covers every row.
function look() {
  let isFirst = true;
  watcher?.disconnect();
  /** @param {IntersectionObserverEntry[]} entries */
  const onReport = (entries) => {
    const inView = entries.filter((entry) => entry.isIntersecting);
    if (isFirst) fetchPanels(inView.map(({ target }) => target.getAttribute("data-model") ?? ""));
    else lookSoon();
    isFirst = false;
  };
  watcher = new IntersectionObserver(onReport, { rootMargin: MARGIN });
  for (const row of all("tr[data-model]")) watcher.observe(row);
}

/** @param {string[]} inView */
async function fetchPanels(inView) {
  if (running) return lookSoon();
  if (held.size > MOST_HELD) held.clear();
  const models = inView.filter((model) => !held.has(panelQuery(model))).slice(0, MOST_ASKED);
  if (!models.length || isPaused || isUnattended()) return;
  const queries = models.map(panelQuery);
  const asked = new URLSearchParams(panelQuery(""));
  for (const model of models) asked.append("model", model);
  const mine = new AbortController();
  const patience = setTimeout(() => mine.abort(), PATIENCE_MS);
  running = mine;
  try {
    const response = await fetch(`ui/details?${asked}`, { signal: mine.signal, priority: "low" });
    const reply = await response.json();
    if (mine.signal.aborted || !reply.panels) return;
    hear(reply.basis);
    for (const [place, panel] of reply.panels.entries()) {
      for (const name in panel?.texts) panel.texts[name] = panel.texts[name].map((/** @type {number} */ at) => reply.lines[at]).join("\n");
      held.set(queries[place], panel);
    }
  } catch {
    // Nobody asked for these, so nobody is told. A click fetches its own panel.
  } finally {
    clearTimeout(patience);
    running = undefined;
  }
}
