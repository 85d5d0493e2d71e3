// Where answers come from: the agent's API, or a report's own copy of them.

const PATIENCE_MS = 15_000;

const embedded = document.getElementById("answers")?.textContent;
export const isReport = Boolean(embedded);

/** @type {Promise<Record<string, string>> | null} */
const answers = embedded ? unpack(embedded) : null;

/** @param {string} base64 */
function unpack(base64) {
  const gzip = new Blob([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]);
  return new Response(gzip.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * A relative address would inherit a token from the page's own, and `fetch` refuses those.
 * @param {string} route
 */
export function addressOf(route) {
  return new URL(`api/v1/${route}`, location.origin + location.pathname);
}

/**
 * A report has one answer for each route, whatever the parameters.
 * @param {string} route
 * @param {Record<string, string | number>} parameters
 */
export async function askText(route, parameters = {}) {
  if (answers) return (await answers)[route];
  const query = new URLSearchParams(Object.entries(parameters).map(([key, it]) => [key, `${it}`]));
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(addressOf(`${route}?${query}`), { signal });
  if (!response.ok) throw new Error(`${route} answered ${response.status}`);
  return response.text();
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} [parameters]
 * @returns {Promise<unknown>}
 */
export async function ask(route, parameters) {
  return JSON.parse(await askText(route, parameters));
}
