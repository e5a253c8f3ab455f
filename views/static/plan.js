// "Will it fit?" The plan is fetched after its panel, since it may have to wait for the model's config.json.

import { afterPaint, all, announce, byId, fill, warn } from "./dom.js";
import { channel, STALE } from "./net.js";
import { first } from "./settings.js";
import * as url from "./url.js";

const RETRY_MS = 500;
const requests = channel();
/** The model and stack of the plan that was last shown, and its address. */
let shown = { subject: "", address: "" };
let turn = 0;

/** The URL has moved on: no plan that was asked for earlier may be shown. */
export function dropPlan() {
  turn++;
  requests.cancel();
  for (const planned of all("#planned")) planned.ariaBusy = "true";
}

/** Fetches the plan for the panel that was just drawn, once that is painted. */
export async function showPlan() {
  const [planned, mine] = [byId("planned"), ++turn];
  if (!planned) return;
  const subject = String(url.only(["model", ...first.stack], url.pinned()));
  const address = `ui/plan?${subject}&${url.only(first.workload)}`;
  await afterPaint();
  const reply = mine === turn ? await requests.request(address) : STALE;
  if (reply === STALE) return;
  const isShown = address === shown.address && planned.ariaBusy === "false";
  planned.ariaBusy = "false";
  if (!reply || reply.pending) setTimeout(() => mine === turn && showPlan(), RETRY_MS);
  if (isShown && (!reply || reply.pending)) return;
  if (subject === shown.subject && address !== shown.address && reply?.summary) announce(reply.summary);
  shown = { subject, address };
  if (reply && !reply.detail) fill(planned, reply.html);
  else warn(planned, reply?.detail ?? "The plan could not be fetched. Trying again…");
}
