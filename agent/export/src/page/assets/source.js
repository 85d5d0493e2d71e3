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

/** Why there is no answer, for people. */
export class Failure extends Error {
  /** @param {string} message @param {boolean} isRefusal Whether this user may not ask. */
  constructor(message, isRefusal = false) {
    super(message);
    this.isRefusal = isRefusal;
  }
}

/** @param {number} status @param {string} body */
function failureOf(status, body) {
  let reason = "";
  try {
    reason = `: ${String(JSON.parse(body).error ?? body).replace(/\.$/, "")}`;
  } catch {
    // A proxy's own page says no more than its status.
  }
  return status === 401 || status === 403
    ? new Failure(`the agent refuses to show you this${reason}`, true)
    : new Failure(`the agent answered ${status}${reason}`);
}

/**
 * A report has one answer for each route, whatever the parameters.
 * @param {string} route
 * @param {Record<string, string | number>} parameters
 */
async function request(route, parameters) {
  if (answers) {
    const text = (await answers)[route];
    if (text === undefined) throw new Failure("the report does not hold this");
    return { text, headers: new Headers() };
  }
  const query = new URLSearchParams(Object.entries(parameters).map(([key, it]) => [key, `${it}`]));
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const [response, body] = await fetch(addressOf(`${route}?${query}`), { signal })
    .then(async (it) => /** @type {const} */ ([it, await it.text()]))
    .catch(() => {
      throw new Failure(`the agent does not answer${signal.aborted ? " in time" : ""}`);
    });
  if (!response.ok) throw failureOf(response.status, body);
  return { text: body, headers: response.headers };
}

/** Calls off what was asked for. If that fails, it runs to its end. @param {string} route */
export async function withdraw(route) {
  await fetch(addressOf(route), { method: "DELETE" }).catch(() => null);
}

/** @param {string} route @param {Record<string, string | number>} parameters */
export async function askText(route, parameters = {}) {
  return (await request(route, parameters)).text;
}

/** @param {string} route @param {Record<string, string | number>} parameters */
export async function askStacks(route, parameters) {
  const { text, headers } = await request(route, parameters);
  const [since, until, ns] = ["Since", "Until", "Observed-Ns"].map((it) =>
    headers.get(`Window-${it}`),
  );
  return {
    folded: text,
    window: since && until ? { since, until, observed_ns: Number(ns) } : null,
  };
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} [parameters]
 * @returns {Promise<unknown>}
 */
export async function ask(route, parameters) {
  return JSON.parse(await askText(route, parameters));
}
