// The copy buttons.

import { scriptTexts } from "./detail.js";
import { afterPaint, all, announce } from "./dom.js";
import { isOffline } from "./net.js";
import * as url from "./url.js";

const SLOW_MS = 150;
const COPIED_MS = 1600;
const PATIENCE_MS = 10_000;
const ACTIONS = ["click", "keydown", "input"];
let turn = 0;
/** Gives the last button that was pressed its own label again. */
let restore = () => {};

/** @param {HTMLElement} pressed */
export async function copy(pressed) {
  const mine = ++turn;
  restore();
  const slow = setTimeout(() => mine === turn && say(pressed, "Copying…", "…"), SLOW_MS);
  const button = await onceCurrent(pressed);
  const text = textFor(button);
  clearTimeout(slow);
  // What arrives late must not replace what was copied since, or pass for another model's.
  if (mine !== turn) return;
  const copied = button.isConnected && text && (await write(text));
  // The new answer may have no such step, and then the button at its top has to say so.
  const teller = button.isConnected ? button : (all("#detail [data-copy]")[0] ?? button);
  const unsay = () => mine === turn && restore();
  say(teller, copied ? "✓ Copied" : "Could not copy", copied ? "✓" : "✕");
  announce(teller.textContent);
  if (copied) setTimeout(unsay, COPIED_MS);
  else for (const kind of ACTIONS) addEventListener(kind, unsay, { once: true, capture: true });
}

/** @param {HTMLElement} button @param {string} text @param {string} sign */
function say(button, text, sign) {
  restore();
  const label = button.textContent;
  button.textContent = text;
  button.dataset.sign = sign;
  restore = () => {
    button.textContent = label;
    delete button.dataset.sign;
  };
}

/** Waits for an answer that is on its way, and gives the same button in it. @param {HTMLElement} button */
async function onceCurrent(button) {
  const [busy, deadline] = [button.closest('[aria-busy="true"]'), Date.now() + PATIENCE_MS];
  if (!busy) return button;
  while (busy.ariaBusy === "true" && !isOffline() && Date.now() < deadline) await afterPaint();
  return all("[data-copy]", busy).find(({ dataset }) => dataset.key === button.dataset.key) ?? button;
}

/** @param {HTMLElement} button */
function textFor(button) {
  const kind = button.dataset.copy;
  if (button.closest('[aria-busy="true"]')) return null;
  if (kind === "link") return url.address(url.merged(button.dataset.pin ?? "", url.pinned()));
  if (kind === "run.py" || kind === "all" || kind === "failure") return scriptTexts()[kind];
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
