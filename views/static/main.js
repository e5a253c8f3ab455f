// Turns clicks and keys into changes of the URL, and the URL into the page.

import { copy } from "./copy.js";
import { expectDetail, showDetail } from "./detail.js";
import { byId, visibleRows } from "./dom.js";
import { recheck, setUpForms } from "./forms.js";
import { busy, showPage } from "./list.js";
import { isOffline } from "./net.js";
import * as url from "./url.js";

const TICK_MS = 1000;
const IDLE_TICKS = 15;
const HOVER_MS = 80;
let hover;

export function start() {
  const app = byId("app");
  app.classList.toggle("embedded", url.embedded);
  app.addEventListener("click", onClick);
  app.addEventListener("pointerover", onPointer);
  app.addEventListener("pointerdown", onPointer);
  app.addEventListener("change", ({ target }) => target.matches("select") && go(target.selectedOptions[0].dataset.set));
  byId("search").addEventListener("input", ({ target }) => go({ q: target.value, tab: "" }, { replace: true }));
  document.addEventListener("keydown", onKey);
  setUpForms();
  url.onBack(restore);
  // Text may have been typed before this script arrived.
  if (byId("search").value) url.set(url.merged({ q: byId("search").value }), { replace: true });
  restore().then(watch);
}

function render({ again = false, focus = false } = {}) {
  recheck();
  const onLearned = () => render({ again: true });
  return Promise.all([showPage({ again }).then(recheck), showDetail({ again, focus, onLearned })]);
}

function restore() {
  byId("search").value = url.get("q");
  return render();
}

async function go(patch, { replace = false } = {}) {
  const names = [...new URLSearchParams(patch).keys()];
  const previous = url.get("model");
  const next = url.merged(patch);
  if (!names.includes("offset") && names.some((name) => name !== "model")) next.delete("offset");
  url.set(next, { replace });
  if (byId("search").value !== url.get("q")) byId("search").value = url.get("q");
  await render({ focus: names.includes("model") });
  if (url.get("model") && names.includes("model")) return;
  if (names.includes("offset") || (names.includes("tab") && !replace)) revealTop();
  // Focus goes back to the row that was open, or on to the new rows if what was pressed is gone.
  const rows = visibleRows();
  const lost = !document.activeElement.offsetParent;
  if (previous && names.join() === "model") focusRow(rows.find((row) => row.dataset.model === previous));
  else if (names.includes("offset") || lost) focusRow(rows[0], { preventScroll: true });
}

function focusRow(row, options) {
  row?.querySelector("a").focus(options);
}

function revealTop() {
  const toolbar = document.querySelector("#app .toolbar");
  if (url.embedded || toolbar.getBoundingClientRect().top < 0) toolbar.scrollIntoView({ block: "nearest" });
}

function onClick(event) {
  if (event.target.closest('[aria-busy="true"] a[download]')) return event.preventDefault(); // it is another model's
  const control = event.target.closest("[data-copy], [data-jump], [data-reset], [data-go], [data-set]:not(option), tr[data-model]");
  // A modified click opens a link in a new tab, as usual.
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { dataset } = control;
  if ("copy" in dataset) copy(control);
  else if ("jump" in dataset) jump(byId(dataset.jump));
  else if ("model" in dataset) go({ model: dataset.model });
  else if ("reset" in dataset) {
    url.set(url.only(["__theme"]));
    restore();
  } else go(dataset.set ?? control.search);
}

// Recorded rows only: opening an estimate may spend calls to the Hub.
function onPointer({ type, target }) {
  const model = target.closest("tr[data-model]:not(.estimated)")?.dataset.model;
  clearTimeout(hover);
  if (model && type === "pointerdown") expectDetail(model);
  else if (model) hover = setTimeout(expectDetail, HOVER_MS, model);
}

function jump(section) {
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

async function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const search = byId("search");
  const row = target.closest("tr[data-model]");
  if (key === "/" && !target.matches("input[type=search], textarea")) {
    event.preventDefault();
    if (!search.offsetParent) await go({ tab: "", model: "" });
    search.focus();
    search.select();
  } else if (key === "Escape" && url.get("model") && target !== search) {
    go({ model: "" });
  } else if (key === "Enter" && target === search && search.value.trim()) {
    const typed = search.value;
    if (!(await showPage()) || search.value !== typed) return;
    const model = byId("app").querySelector("[data-best]")?.dataset.best ?? visibleRows()[0]?.dataset.model;
    if (model) go({ model });
  } else if ((key === "ArrowDown" || key === "ArrowUp") && (row || target === search)) {
    event.preventDefault();
    const rows = visibleRows();
    const place = rows.indexOf(row) + (key === "ArrowDown" ? 1 : -1);
    if (place < 0) search.focus();
    else focusRow(rows[place]);
  }
}

// Looks again every second while the server is loading or away, and now and then for a new sweep.
async function watch() {
  for (let tick = 1; ; tick++) {
    await new Promise((done) => setTimeout(done, TICK_MS));
    if (!document.hidden && (busy || isOffline() || tick % IDLE_TICKS === 0)) await render({ again: true });
  }
}
