// Fetching from the server, and saying so when it is away.

import { byId } from "./dom.js";

const PATIENCE_MS = 10_000;
/** @type {(reply: any) => void} */
let listener = () => {};

export const isOffline = () => !byId("offline").hidden;

/** @param {typeof listener} hear Is given every reply, even one that comes too late to be shown. */
export function onReply(hear) {
  listener = hear;
}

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
  if (reply) listener(reply);
  return reply;
}

export const STALE = Symbol("a later request has been made");

/** A line of requests of which only the latest counts, however the replies are ordered. */
export function channel() {
  let latest = 0;
  return {
    cancel: () => void latest++,
    /** @param {string} address @param {RequestInit} [options] */
    async request(address, options) {
      const mine = ++latest;
      const reply = await request(address, options);
      return mine === latest ? reply : STALE;
    },
  };
}
