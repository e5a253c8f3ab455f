// Putting the server's HTML into the page without losing the reader's place.

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();
/** @type {WeakMap<Element, string>} What came with the document, as the browser spells it. */
const drawn = new WeakMap();

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const all = (selector, within = byId("app")) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** @type {(target: EventTarget | null, selector: string) => HTMLElement | null} */
export const closest = (target, selector) => (target instanceof Element ? target.closest(selector) : null);

export const visibleRows = () => all("tr[data-model]").filter((row) => row.offsetParent);

export const afterPaint = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

const LONGEST_PRESS_MS = 1000;
let press = Promise.resolve();

/** A control that is replaced between the press and the release gets no click, so drawing waits for this. */
export const afterPress = () => press;

export function watchPresses() {
  let release = () => {};
  /** @param {Event} event */
  const begin = ({ target }) => {
    release();
    if (!closest(target, ":is([data-part], #detail) :is(button, a, tr)")) return;
    press = new Promise((done) => {
      release = () => setTimeout(done);
      setTimeout(done, LONGEST_PRESS_MS);
    });
  };
  addEventListener("pointerdown", begin, true);
  addEventListener("keydown", (event) => event.key === " " && !event.repeat && begin(event), true);
  for (const end of ["click", "pointercancel"]) addEventListener(end, () => release(), true);
}

/** @param {HTMLElement} element */
const keyOf = (element) => element.dataset.key ?? closest(element, "[data-model]")?.dataset.model;

/** Takes over what the server drew, so that the same HTML is not drawn again. @param {HTMLElement} element */
export function adopt(element) {
  drawn.set(element, element.innerHTML);
  addOrigin(element);
}

/** Replaces an element's content if it differs, keeping focus and open sections. True if it did.
 * @param {HTMLElement} element @param {string} html */
export function fill(element, html) {
  if (shown.get(element) === html) return false;
  shown.set(element, html);
  if (isDrawn(element, html)) return false;
  const active = /** @type {HTMLElement} */ (document.activeElement);
  const focused = element.contains(active) && keyOf(active);
  const open = all("details[open]", element).map(keyOf);
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  for (const details of all("details", content)) details.toggleAttribute("open", details.hasAttribute("open") || open.includes(keyOf(details)));
  element.replaceChildren(content);
  addOrigin(element);
  if (focused && !active.isConnected) {
    const controls = all("a, button:enabled, select", element);
    (controls.find((control) => keyOf(control) === focused) ?? controls.at(-1))?.focus({ preventScroll: true });
  }
  return true;
}

/** @param {HTMLElement} element @param {string} html */
function isDrawn(element, html) {
  const held = drawn.get(element);
  drawn.delete(element);
  return held !== undefined && held === Object.assign(document.createElement("template"), { innerHTML: html }).innerHTML;
}

/** Only the browser knows the address that the page is served from. @param {HTMLElement} element */
function addOrigin(element) {
  for (const slot of all("[data-origin]", element)) {
    slot.textContent = new URL(".", location.href).href.replaceAll("'", "%27");
  }
}

/** Shows plain text, such as a refusal that quotes what the user sent.
 * @param {HTMLElement} element @param {string} text */
export function warn(element, text) {
  const message = Object.assign(document.createElement("p"), { className: "banner bad", textContent: text });
  message.setAttribute("role", "alert");
  fill(element, message.outerHTML);
}

/** @param {string} text */
export function announce(text) {
  byId("announce").textContent = text;
}

/** Moves the page into Gradio's component, with its focus, caret and scroll positions. @param {HTMLElement} slot */
export function moveInto(slot) {
  const app = byId("app");
  const active = /** @type {HTMLElement} */ (document.activeElement);
  const { scrollX, scrollY } = window;
  const panelTop = byId("detail").scrollTop;
  // moveBefore keeps all state, half-composed text included. Older browsers lose the focus, and get it back below.
  if (slot.moveBefore) slot.moveBefore(app, null);
  else slot.append(app);
  if (document.activeElement !== active) active.focus({ preventScroll: true });
  byId("detail").scrollTop = panelTop;
  scrollTo(scrollX, scrollY);
}
