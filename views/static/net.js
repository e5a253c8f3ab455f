// Fetching from the server, and saying so when it is away.

const PATIENCE_MS = 10_000;
const FRESH_MS = 3000;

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
  let early = null;
  const isEarly = (address) => early?.address === address && performance.now() - early.at < FRESH_MS;
  return {
    cancel: () => void latest++,
    expect(address) {
      if (!isEarly(address)) early = { address, at: performance.now(), reply: request(address) };
    },
    async request(address) {
      const mine = ++latest;
      const coming = isEarly(address) ? early.reply : request(address);
      early = null;
      const reply = await coming;
      return mine === latest ? reply : STALE;
    },
  };
}
