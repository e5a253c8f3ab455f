// The copy buttons.

import { scriptTexts } from "./detail.js";
import { announce } from "./dom.js";
import * as url from "./url.js";

let latest = null;

export async function copy(button) {
  latest = button;
  const text = await textFor(button);
  // A script that arrives late must not replace what was copied since, or pass for another model's.
  if (latest !== button || !button.isConnected) return;
  const copied = Boolean(text) && (await write(text));
  button.dataset.label ??= button.textContent;
  button.textContent = copied ? "✓ Copied" : "Could not copy";
  announce(button.textContent);
  setTimeout(() => (button.textContent = button.dataset.label), 1600);
}

async function textFor(button) {
  const kind = button.dataset.copy;
  if (button.closest('[aria-busy="true"]')) return null;
  if (kind === "link") return url.address(url.merged(button.dataset.pin));
  if (kind === "run.py" || kind === "all") return (await scriptTexts())?.[kind];
  return button.parentElement.querySelector("pre").textContent;
}

async function write(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP has no clipboard API. A copy event, unlike a text box, keeps line endings as they are.
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return copied;
  }
}
