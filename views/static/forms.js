// The two forms: checking a list, and explaining an error.

import { markRow } from "./detail.js";
import { byId, fill, warn } from "./dom.js";
import { edition } from "./list.js";
import { request } from "./net.js";
import * as url from "./url.js";

const LIST_BYTES = 1_000_000;
let list = null;
let checkedOn = null;
let explainedOn = null;
let running = null;
let csv = "";

export function setUpForms() {
  byId("check").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = byId("list").value;
    check(text.trim() || !(list instanceof File) ? new Blob([text]) : list);
  });
  byId("file").addEventListener("change", ({ target }) => {
    if (target.files[0]) check(target.files[0]);
  });
  // Otherwise choosing the same file again, after mending it, would do nothing.
  byId("file").addEventListener("click", ({ target }) => (target.value = ""));
  byId("checked").addEventListener("click", ({ target }) => target.closest("[data-download]") && download());
  byId("explain").addEventListener("submit", explain);
}

const stack = () => String(url.only(url.STACK));
const basis = () => `${stack()} ${edition}`;

/** A checked list and an explained error follow the stack pickers, and a new sweep. */
export function recheck() {
  if (url.get("tab") === "check" && list && checkedOn !== basis()) check(list);
  if (url.get("tab") === "overview" && explainedOn !== null && explainedOn !== basis()) explain();
}

async function check(blob) {
  const output = byId("checked");
  running?.abort();
  const { signal } = (running = new AbortController());
  list = blob;
  checkedOn = basis();
  if (blob.size > LIST_BYTES) return warn(output, "The list is larger than the limit of 1 MB.");
  fill(output, '<div class="card empty"><progress aria-label="Checking"></progress><p aria-hidden="true">Reading the list…</p></div>');
  try {
    const response = await fetch(`ui/check?${stack()}`, { method: "POST", body: blob, signal });
    if (!response.ok) return warn(output, (await response.json()).detail);
    for await (const event of events(response)) {
      if (event.html) {
        csv = event.csv;
        fill(output, event.html);
        return markRow();
      }
      Object.assign(output.querySelector("progress"), { max: event.total, value: event.done });
      output.querySelector("p").textContent = `Checked ${event.done} of ${event.total}`;
    }
    throw new Error("The reply was cut short.");
  } catch {
    if (!signal.aborted) warn(output, "The check did not finish: the server or the file could not be read. Try again.");
  }
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    yield* blocks.map((block) => JSON.parse(block.slice("data: ".length)));
  }
}

function download() {
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "checked-models.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

async function explain(event) {
  event?.preventDefault();
  const asked = (explainedOn = basis());
  fill(byId("explained"), "");
  if (!byId("error").value.trim()) return;
  const reply = await request(`ui/explain?${stack()}`, { method: "POST", body: byId("error").value });
  if (asked !== explainedOn) return;
  if (reply?.html) fill(byId("explained"), reply.html);
  else if (reply) warn(byId("explained"), reply.detail);
}
