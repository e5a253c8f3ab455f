// "Will it fit?" The fold outlives the panels around it, so its focus, its text and whether it is open all stay.

import { afterPaint, all, announce, byId, closest, fill, warn } from "./dom.js";
import { channel, STALE } from "./net.js";
import { first } from "./settings.js";
import * as url from "./url.js";

const RETRY_MS = 500;
const TYPING_MS = 600;
const requests = channel();
/** @type {HTMLElement | undefined} */
let fold;
let closedByHand = false;
/** The model and stack that the fold is about, and the address of the plan that it shows. */
let subject = "";
let shown = "";
/** The values that the controls were last given, or last gave. */
let held = "";
let turn = 0;
/** @type {number | undefined} */
let typing;
let isMidEdit = false;

const hasWorkload = () => first.workload.some(url.get);

const workload = () => JSON.stringify(first.workload.map(url.get));
const controls = () => /** @type {HTMLInputElement[]} */ (fold ? all("input", fold) : []);

/** @param {() => void} onChange Runs when the controls have changed the URL. */
export function setUpPlan(onChange) {
  const panel = byId("detail");
  /** One edit is one step of Back, however many pauses it has. @param {boolean} isPause */
  const apply = (isPause) => {
    clearTimeout(typing);
    const values = Object.fromEntries(controls().map(({ name, value }) => [name, value.trim()]));
    const changed = Object.entries(values).some(([name, value]) => value !== url.get(name));
    if (changed) url.set(url.merged(values), { replace: isMidEdit });
    isMidEdit = isPause && (changed || isMidEdit);
    held = workload();
    if (changed) onChange();
  };
  held = workload();
  panel.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(apply, TYPING_MS, true);
  });
  panel.addEventListener("focusout", ({ target }) => closest(target, "#workload input") && apply(false));
  panel.addEventListener("submit", (event) => {
    event.preventDefault();
    apply(false);
  });
  panel.addEventListener("click", ({ target }) => {
    if (closest(target, "#plan summary")) closedByHand = Boolean(closest(target, "details[open]"));
  });
}

/** Draws a panel around the fold, which stays under the hand of a visitor who is typing in it. As `fill`.
 * @param {HTMLElement} panel @param {string} html */
export function fillAroundPlan(panel, html) {
  const before = fold?.contains(document.activeElement) ? fold.getBoundingClientRect().top : null;
  const changed = fill(panel, html, fold);
  adoptFold();
  if (before !== null && fold?.isConnected) {
    const scroller = panel.scrollHeight > panel.clientHeight ? panel : window;
    scroller.scrollBy(0, fold.getBoundingClientRect().top - before);
  }
  return changed;
}

/** Empties the fold if its plan is for another model or stack. */
function adoptFold() {
  if (!byId("plan")) return;
  fold = byId("plan");
  if (hasWorkload() && !closedByHand) all("details", fold)[0].toggleAttribute("open", true);
  const about = String(url.only(["model", ...first.stack], url.pinned()));
  if (about === subject) return;
  subject = about;
  shown = "";
  fill(byId("planned"), '<progress aria-label="Loading the plan"></progress>');
}

/** The URL has moved on: no plan that was asked for earlier may be shown. */
export function dropPlan() {
  turn++;
  requests.cancel();
  if (fold) all("#planned", fold)[0].ariaBusy = "true";
  if (held === workload()) return;
  held = workload();
  clearTimeout(typing);
  isMidEdit = false;
  for (const control of controls()) control.value = url.get(control.name);
}

/** Fetches the plan for the panel that was just drawn, once that is painted. */
export async function showPlan() {
  if (!byId("plan")) return;
  adoptFold();
  const [planned, mine] = [byId("planned"), ++turn];
  const address = `ui/plan?${subject}&${url.only(first.workload)}`;
  await afterPaint();
  const reply = mine === turn ? await requests.request(address) : STALE;
  if (reply === STALE) return;
  planned.ariaBusy = "false";
  if (!reply || reply.pending) setTimeout(() => mine === turn && showPlan(), RETRY_MS);
  if (address === shown && (!reply || reply.pending)) return;
  if (shown && address !== shown && reply?.summary) announce(reply.summary);
  shown = address;
  showFaults(reply?.faults ?? {});
  if (reply && !reply.detail) fill(planned, reply.html);
  else warn(planned, reply?.detail ?? "The plan could not be fetched. Trying again…");
}

/** @param {Record<string, string>} faults By the name of the control. */
function showFaults(faults) {
  const [message] = all("#workload-faults", fold);
  const text = Object.values(faults).join(" ");
  if (message.textContent !== text) message.textContent = text; // or it would be read out again
  for (const control of controls()) control.ariaInvalid = String(control.name in faults);
}
