// All browsing state lives in the URL.

export const STACK = ["target", "compiler", "library", "library_version"];
export const embedded = window.parent !== window;

// Kept beside the address bar because Safari refuses history changes that come too fast.
let state = new URLSearchParams(location.search);

export const get = (name) => state.get(name) ?? "";

/** The current state with `patch` applied. An empty value clears its parameter. */
export function merged(patch) {
  const next = new URLSearchParams(state);
  for (const [name, value] of new URLSearchParams(patch)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return next;
}

export const only = (names) => new URLSearchParams([...state].filter(([name]) => names.includes(name)));
export const without = (names) => new URLSearchParams([...state].filter(([name]) => !names.includes(name)));

export function address(params) {
  const query = String(params).replaceAll("%2F", "/");
  return location.origin + location.pathname + (query && `?${query}`);
}

export function set(next, { replace = false } = {}) {
  const unchanged = String(next) === String(state);
  state = next;
  try {
    history[replace || unchanged ? "replaceState" : "pushState"](null, "", address(state));
  } catch (error) {
    console.warn("The address bar could not be updated.", error);
  }
  tellHub();
}

export function onBack(listener) {
  addEventListener("popstate", () => {
    state = new URLSearchParams(location.search);
    tellHub();
    listener();
  });
}

// In a Space's frame, the Hub mirrors this in its own address bar.
function tellHub() {
  if (embedded) parent.postMessage({ queryString: String(state), hash: "" }, "https://huggingface.co");
}
