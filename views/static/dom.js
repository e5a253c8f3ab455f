// Putting the server's HTML into the page without losing the reader's place.

const shown = new WeakMap();

export const byId = (id) => document.getElementById(id);

const keyOf = (element) => element.dataset.key ?? element.closest("[data-model]")?.dataset.model;

/** Replaces an element's content if it differs, keeping focus and open sections. True if it did. */
export function fill(element, html) {
  if (shown.get(element) === html) return false;
  shown.set(element, html);
  const focused = element.contains(document.activeElement) && keyOf(document.activeElement);
  const open = [...element.querySelectorAll("details[open]")].map(keyOf);
  element.innerHTML = html;
  for (const details of element.querySelectorAll("details")) details.open = open.includes(keyOf(details));
  for (const slot of element.querySelectorAll("[data-origin]")) {
    slot.textContent = new URL(".", location.href).href.replaceAll("'", "%27");
  }
  if (focused) {
    const controls = [...element.querySelectorAll("a, button:enabled, select")];
    (controls.find((control) => keyOf(control) === focused) ?? controls.at(-1))?.focus({ preventScroll: true });
  }
  return true;
}

/** Shows plain text, such as a refusal that quotes what the user sent. */
export function warn(element, text) {
  const message = Object.assign(document.createElement("p"), { className: "banner bad", textContent: text });
  message.setAttribute("role", "alert");
  fill(element, message.outerHTML);
}

export function announce(text) {
  byId("announce").textContent = text;
}

export const visibleRows = () => [...document.querySelectorAll("#app tr[data-model]")].filter((row) => row.offsetParent);
