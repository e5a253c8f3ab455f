// Fetching from the server, and saying so when it is away.

const PATIENCE_MS = 10_000;

export const isOffline = () => !document.getElementById("offline").hidden;

/** The reply's JSON, or null if the server did not give any. A refusal is `{detail}`. */
export async function request(address, options = {}) {
  let reply = null;
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    const body = await response.json();
    if (response.ok || body.detail) reply = body;
  } catch {
    // No connection, no answer in time, or a proxy's error page: all mean that the server is away.
  }
  document.getElementById("offline").hidden = reply !== null;
  return reply;
}

export const STALE = Symbol("a later request has been made");

/** A line of requests of which only the latest counts, however the replies are ordered. */
export function channel() {
  let latest = 0;
  return {
    cancel: () => void latest++,
    async request(address) {
      const mine = ++latest;
      const reply = await request(address);
      return mine === latest ? reply : STALE;
    },
  };
}
