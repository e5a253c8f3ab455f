// The context and batch, which the table and the panel both follow.

import { all, byId } from "./dom.js";
import { first } from "./settings.js";
import * as url from "./url.js";

const TYPING_MS = 600;
const controls = /** @type {HTMLInputElement[]} */ (all("#workload input"));
const workload = () => String(url.only(first.workload));
/** The values that the controls were last given, or last gave. */
let held = workload();
/** @type {number | undefined} */
let typing;

/** @param {() => void} onChange Runs when the controls have changed the URL. */
export function setUpWorkload(onChange) {
  const apply = () => {
    clearTimeout(typing);
    const values = Object.fromEntries(controls.map(({ name, value }) => [name, value.trim()]));
    const changed = Object.entries(values).some(([name, value]) => value !== url.get(name));
    if (changed) url.set(url.merged({ ...values, offset: "" }), { field: "workload" });
    held = workload();
    if (changed) onChange();
  };
  byId("workload").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(apply, TYPING_MS);
  });
  for (const end of ["change", "focusout"]) byId("workload").addEventListener(end, apply);
}

/** The workload that a link names, as a row of a checked list may. @param {Element | null} link */
export const workloadIn = (link) => url.only(first.workload, new URLSearchParams(link?.getAttribute("href") ?? ""));

/** Whether a link names just the workload that the page has. @param {Element | null} link */
export const hasThisWorkload = (link) => first.workload.every((name) => workloadIn(link).get(name) === url.get(name));

/** For when something other than the controls has changed the URL. */
export function showWorkload() {
  if (held === workload()) return;
  held = workload();
  clearTimeout(typing);
  for (const control of controls) control.value = url.get(control.name);
}

/** @param {Record<string, string>} faults By the name of the control. */
export function showFaults(faults) {
  const said = Object.values(faults).join(" ");
  const text = said && `${said} The answers below are for one short prompt.`;
  if (byId("workload-faults").textContent !== text) byId("workload-faults").textContent = text; // or it would be read out again
  for (const control of controls) control.ariaInvalid = String(control.name in faults);
}
