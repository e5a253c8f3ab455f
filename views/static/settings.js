// What the server declares, and what it has already drawn. Nothing here is repeated in the scripts.

/**
 * @typedef {{ model: string | null, sure: boolean }} Best
 * @typedef {{ show: string, busy: boolean, basis: string[], edition?: string, best?: Best, pin?: { stack: string, newest: string },
 *   faults?: Record<string, string> }} Page
 * @type {{
 *   page: Page, detail: { pending?: boolean, texts?: Record<string, string> }, title: string, parameters: string[], stack: string[],
 *   workload: string[], sections: string[], limits: Record<string, { bytes: number, message: string }>,
 * }}
 */
export const first = JSON.parse(document.getElementById("first")?.textContent ?? "");
