// A Space's frame is as tall as its content and the page outside scrolls, so the panel cannot stick to the window.
// It is put where the reader is instead. Only an observer can tell where that is, across origins.

import { all } from "./dom.js";
import { embedded } from "./url.js";

const [side] = all(".side");

/** @param {number} top @param {number} bottom Closing a long panel must not shorten the page under the reader. */
function place(top, bottom) {
  side.style.setProperty("--top", `${top}px`);
  side.style.setProperty("--bottom", `${bottom}px`);
}

export function setUpSide() {
  if (!embedded) return;
  new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && place(0, 0)).observe(all(".toolbar")[0]);
}

export function bringSide() {
  if (!embedded) return;
  const watcher = new IntersectionObserver(([{ isIntersecting, boundingClientRect: whole, intersectionRect: seen }]) => {
    watcher.disconnect();
    if (isIntersecting) place(seen.top - whole.top, seen.bottom - whole.top);
  });
  watcher.observe(side);
}
