// The three forms: checking a list, explaining an error, and matching a package listing.

import { markRow } from "./detail.js";
import { all, byId, closest, fill, inputById, warn } from "./dom.js";
import { page } from "./list.js";
import { channel, STALE } from "./net.js";
import { first } from "./settings.js";
import * as url from "./url.js";
import { hasThisWorkload } from "./workload.js";

const UPLOAD_MS = 120_000;
const stack = () => String(url.only(first.stack, url.pinned()));
/** @type {(() => void)[]} */
const followers = [];
/** @type {AbortController | undefined} */
let running;
let sheet = { csv: "", name: "" };
/** For the rows of a list that give none. */
let workload = "";

export function setUpForms() {
  setUp("check", "list", "checked", check);
  setUp("explain", "error", "explained", poster("ui/explain"));
  setUp("match", "listing", "matched", poster("ui/match"));
  byId("checked").addEventListener("click", ({ target }) => closest(target, "[data-download]") && download());
}

export function takeWorkload() {
  workload = String(url.only(first.workload));
}

/** An answer on screen follows the stack pickers, the workload and new results. */
export function recheck() {
  // Opening one row at its own workload must not change the answers of the others.
  if (!all("#checked a").some(hasThisWorkload)) takeWorkload();
  for (const follow of followers) follow();
}

/** The button sends whichever was given last: the text, or the file.
 * @param {string} formId @param {string} textId @param {string} outputId
 * @param {(body: Blob, output: HTMLElement) => void} send */
function setUp(formId, textId, outputId, send) {
  const [form, text, output] = [byId(formId), inputById(textId), byId(outputId)];
  const picker = /** @type {HTMLInputElement | undefined} */ (all("[type=file]", form)[0]);
  const limit = first.limits[formId];
  const basis = () => `${stack()} ${workload} ${page.edition}`;
  /** @type {{ body: Blob, basis: string } | undefined} */
  let sent;
  /** @param {Blob} body */
  const submit = (body) => {
    sent = { body, basis: basis() };
    send(body, output);
  };
  const readAndSubmit = async () => {
    const given = picker?.files?.[0] ?? new Blob([text.value]);
    if (given.size > limit.bytes) return warn(output, limit.message);
    takeWorkload();
    try {
      submit(new Blob([await given.arrayBuffer()]));
    } catch {
      // A browser refuses to read a file that has changed since it was chosen.
      warn(output, "The file has changed or moved. Choose it again.");
      if (picker) picker.value = "";
      picker?.click();
    }
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    readAndSubmit();
  });
  picker?.addEventListener("change", () => picker.files?.[0] && readAndSubmit());
  // Cleared on a click too, or choosing the same file again after mending it would do nothing.
  const forgetFile = () => picker && Object.assign(picker, { value: "" });
  picker?.addEventListener("click", forgetFile);
  text.addEventListener("input", forgetFile);
  followers.push(() => sent && sent.basis !== basis() && form.offsetParent && submit(sent.body));
}

/** @param {string} route @returns {(body: Blob, output: HTMLElement) => void} */
function poster(route) {
  const requests = channel();
  return async (body, output) => {
    fill(output, '<progress aria-label="Reading"></progress>');
    const reply = await requests.request(`${route}?${stack()}`, { method: "POST", body, signal: AbortSignal.timeout(UPLOAD_MS) });
    if (reply === STALE) return;
    if (reply?.html) fill(output, reply.html);
    else warn(output, reply?.detail ?? "The server did not answer. Try again.");
  };
}

/** @param {Blob} body @param {HTMLElement} output */
async function check(body, output) {
  running?.abort();
  running = new AbortController();
  const { signal } = running;
  fill(output, "");
  fill(output, '<div class="card empty"><progress aria-label="Checking"></progress><p aria-hidden="true">Reading the list…</p></div>');
  try {
    const response = await fetch(`ui/check?${stack()}&${workload}`, { method: "POST", body, signal });
    if (!response.ok || !response.body) return warn(output, (await response.json()).detail);
    for await (const event of events(response.body)) {
      if (event.html) {
        sheet = event;
        fill(output, event.html);
        return markRow();
      }
      Object.assign(all("progress", output)[0], { max: event.total, value: event.done });
      all("p", output)[0].textContent = `Checked ${event.done} of ${event.total}`;
    }
    throw new Error("The reply was cut short.");
  } catch {
    if (!signal.aborted) warn(output, "The server stopped answering before the check had finished. Try again.");
  }
}

/** @param {ReadableStream} body */
async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop() ?? "";
    yield* blocks.map((block) => JSON.parse(block.slice("data: ".length)));
  }
}

function download() {
  const href = URL.createObjectURL(new Blob([sheet.csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: sheet.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
