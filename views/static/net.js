// Fetching from the server, and saying so when it is away.

import { byId } from "./dom.js";

const PATIENCE_MS = 10_000;
const FRESH_MS = 3000;

export const isOffline = () => !byId("offline").hidden;

/** The reply's JSON, or null if the server did not give any. A refusal is `{detail}`.
 * @param {string} address @param {RequestInit} options @returns {Promise<any>} */
export async function request(address, options = {}) {
  let reply = null;
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    const body = await response.json();
    if (response.ok || body.detail) reply = body;
  } catch {
    // No connection, no answer in time, or a proxy's error page: all mean that the server is away.
  }
  byId("offline").hidden = reply !== null;
  return reply;
}

export const STALE = Symbol("a later request has been made");

/** A line of requests of which only the latest counts, however the replies are ordered. */
export function channel() {
  let latest = 0;
  /** @type {{ address: string, at: number, reply: Promise<any> } | null} */
  let early = null;
  /** @param {string} address */
  const earlyReply = (address) => (early?.address === address && performance.now() - early.at < FRESH_MS ? early.reply : null);
  return {
    cancel: () => void latest++,
    /** @param {string} address */
    expect(address) {
      if (!earlyReply(address)) early = { address, at: performance.now(), reply: request(address) };
    },
    /** @param {string} address @param {RequestInit} [options] */
    async request(address, options) {
      const mine = ++latest;
      const coming = earlyReply(address) ?? request(address, options);
      early = null;
      const reply = await coming;
      return mine === latest ? reply : STALE;
    },
  };
}
