// Turns clicks and keys into changes of the URL, and the URL into the page.

import { setUpAhead } from "./ahead.js";
import { copy } from "./copy.js";
import { adoptDetail, showDetail } from "./detail.js";
import { afterPaint, all, byId, closest, inputById, visibleRows, watchPresses } from "./dom.js";
import { recheck, setUpForms, takeWorkload } from "./forms.js";
import { searchHub } from "./hub.js";
import { adoptPage, isBehind, page, showPage } from "./list.js";
import { isOffline } from "./net.js";
import { first } from "./settings.js";
import { bringSide, setUpSide } from "./side.js";
import * as url from "./url.js";
import { setUpWorkload, showWorkload, workloadIn } from "./workload.js";

export { moveInto } from "./dom.js";

const TICK_MS = 1000;
const IDLE_TICKS = 15;
const search = inputById("search");
/** The picker whose change has not been drawn yet. */
let picking = "";

function start() {
  const app = byId("app");
  app.classList.toggle("embedded", url.embedded);
  app.addEventListener("click", onClick);
  app.addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && onPick(target));
  search.addEventListener("input", onTyping);
  document.addEventListener("keydown", onKey);
  for (const end of ["change", "focusout"]) app.addEventListener(end, url.endEdit);
  watchPresses();
  setUpSide();
  setUpForms();
  setUpWorkload(() => {
    takeWorkload();
    render();
  });
  url.onBack(restore);
  adoptPage();
  adoptDetail(() => render({ again: true }));
  setUpAhead();
  if (search.value !== search.defaultValue) onTyping(); // typed before this script arrived
  revealSection();
  watch();
  app.dataset.ready = "";
}

function render({ again = false, focus = false, passing = false } = {}) {
  showWorkload();
  return Promise.all([showPage({ again }).then(recheck), showDetail({ again, focus, passing })]);
}

function restore() {
  search.value = url.get("q");
  return render();
}

function onTyping() {
  go({ q: search.value, tab: "" }, { field: "search", late: true });
}

/** An option names all of the versions as the page had them, so a second picker waits for the first one's options.
 * @param {HTMLSelectElement} select */
async function onPick({ name, value, selectedOptions: [chosen] }) {
  const mustWait = picking && picking !== name;
  if (mustWait) await showPage();
  const redrawn = mustWait ? all(`select[name="${name}"] option`).find((option) => option.getAttribute("value") === value) : null;
  picking = name;
  const going = go((redrawn ?? chosen).dataset.set ?? "");
  await showPage();
  if (picking === name) picking = "";
  return going;
}

/** A click leaves the focus on the row, for the arrow keys. Enter takes it to the panel, as does a narrow screen.
 * @param {HTMLElement} row @param {MouseEvent} event */
async function openRow(row, event) {
  const byKey = event.detail === 0;
  const staysPut = !byId("detail").hidden; // the row is beside a panel already
  go(opening(row), { focus: byKey, late: staysPut });
  bringSide(); // even if this model is the open one
  if (byKey) return;
  const pressed = document.activeElement;
  await afterPaint();
  if (![pressed, document.body].includes(document.activeElement)) return;
  if (row.offsetParent) focusRow(row, { preventScroll: true });
  else if (row.isConnected) byId("detail").focus({ preventScroll: true });
}

/** @param {HTMLElement} row */
const opening = (row) => ({ model: row.dataset.model ?? "", ...Object.fromEntries(workloadIn(row.querySelector("a"))) });

/** @param {string | Record<string, string>} patch */
async function go(patch, { replace = false, again = false, focus = true, passing = false, late = false, field = "" } = {}) {
  const names = [...new URLSearchParams(patch).keys()];
  const previous = url.get("model");
  const next = url.merged(patch);
  if (!names.includes("offset") && names.some((name) => name !== "model")) next.delete("offset");
  url.set(next, { replace, late, field });
  if (search.value !== url.get("q")) search.value = url.get("q");
  await render({ again, focus: focus && names.includes("model"), passing });
  if (replace || field || (url.get("model") && names.includes("model"))) return;
  if (!revealSection() && (names.includes("offset") || names.includes("tab"))) revealTop();
  // Focus goes back to the row that was open, or on to the new rows if what was pressed is gone.
  const rows = visibleRows();
  const lost = !(/** @type {HTMLElement} */ (document.activeElement).offsetParent);
  if (previous && names.join() === "model") focusRow(rows.find((row) => row.dataset.model === previous));
  else if (names.includes("offset") || lost) focusRow(rows[0], { preventScroll: true });
}

/** @param {HTMLElement | undefined} row @param {FocusOptions} [options] */
function focusRow(row, options) {
  row?.querySelector("a")?.focus(options);
}

function revealTop() {
  const [masthead] = all(".masthead");
  if (url.embedded || all(".toolbar")[0].getBoundingClientRect().top < 0) masthead.scrollIntoView({ block: "nearest" });
}

/** True if the URL names a section of a tab. */
function revealSection() {
  const isSection = first.sections.includes(url.get("tab"));
  if (isSection) byId(url.get("tab")).scrollIntoView();
  return isSection;
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (closest(event.target, '[aria-busy="true"] a[href*="run.py"]')) return event.preventDefault(); // it is another model's
  const control = closest(event.target, "[data-copy], [data-again], .fold, [data-reset], [data-go], [data-set]:not(option), tr[data-model]");
  // A modified click opens a link in a new tab, as usual.
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { dataset } = control;
  if ("copy" in dataset) copy(control);
  else if ("again" in dataset) render({ again: true });
  else if (control.matches(".fold")) unfold(control);
  else if (dataset.model) openRow(control, event);
  else if ("reset" in dataset) go(Object.fromEntries(first.parameters.map((name) => [name, ""])));
  else go(dataset.set ?? control.getAttribute("href") ?? "");
}

/** @param {HTMLElement} button */
function unfold(button) {
  button.ariaExpanded = String(byId(button.getAttribute("aria-controls") ?? "").classList.toggle("unfolded"));
}

/** @param {KeyboardEvent} event */
async function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const row = closest(target, "tr[data-model]");
  if (key === "/" && !closest(target, "input[type=search], #workload input, textarea")) {
    event.preventDefault();
    if (!search.offsetParent) await go({ tab: "", model: "" });
    search.focus();
    search.select();
  } else if (key === "Escape" && url.get("model") && target !== search) {
    go({ model: "" });
  } else if (key === "Enter" && target === search && search.value.trim()) {
    openNamed();
  } else if ((key === "ArrowDown" || key === "ArrowUp") && (row || target === search)) {
    event.preventDefault();
    const rows = visibleRows();
    const place = (row ? rows.indexOf(row) : -1) + (key === "ArrowDown" ? 1 : -1);
    if (place < 0) search.focus();
    else focusRow(rows[place]);
    if (rows[place] && url.get("model")) go(opening(rows[place]), { replace: true, focus: false, passing: true });
  }
}

/** Opens the model that was named, here or on the Hub. Words that name none only search. */
async function openNamed() {
  const typed = search.value;
  const before = url.get("model");
  if (!(await showPage()) || search.value !== typed || !page.best) return;
  const model = (!page.best.sure && (await searchHub())) || page.best.model;
  // Enter on the model that is open asks again, as the Hub may have been away.
  if (model && search.value === typed && url.get("model") === before) go({ model }, { again: model === before });
}

// Looks again every second while the server is loading or away, and now and then for a new sweep.
async function watch() {
  for (let tick = 1; ; tick++) {
    await new Promise((done) => setTimeout(done, TICK_MS));
    if (!document.hidden && (page.busy || isOffline() || isBehind() || tick % IDLE_TICKS === 0)) await render({ again: true });
  }
}

start();
