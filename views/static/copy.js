// The copy buttons.

import { scriptTexts } from "./detail.js";
import { all, announce } from "./dom.js";
import * as url from "./url.js";

/** @type {HTMLElement | null} */
let latest = null;

/** @param {HTMLElement} button */
export async function copy(button) {
  latest = button;
  const text = await textFor(button);
  // A script that arrives late must not replace what was copied since, or pass for another model's.
  if (latest !== button || !button.isConnected) return;
  const copied = text && (await write(text));
  const label = button.dataset.label ?? button.textContent;
  button.dataset.label = label;
  button.textContent = copied ? "✓ Copied" : "Could not copy";
  button.dataset.sign = copied ? "✓" : "✕";
  announce(button.textContent);
  setTimeout(() => {
    button.textContent = label;
    delete button.dataset.sign;
  }, 1600);
}

/** @param {HTMLElement} button */
async function textFor(button) {
  const kind = button.dataset.copy;
  if (button.closest('[aria-busy="true"]')) return null;
  if (kind === "link") return url.address(url.merged(button.dataset.pin ?? "", url.pinned()));
  if (kind === "run.py" || kind === "all" || kind === "failure") return (await scriptTexts())?.[kind];
  const [command] = kind === "sync" ? all('[data-command="sync"]') : all("pre", button.parentElement ?? button);
  return command.textContent;
}

/** @param {string} text */
async function write(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP has no clipboard API. A copy event, unlike a text box, keeps line endings as they are.
    const supply = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return copied;
  }
}
