// Calls the agent through `covey ui`. URLs are relative, so they carry the link's secret.

/** @import { Failure, Routes } from "../wire.js" */

/** A refusal or a failure. Its code is the API's, or "unreachable" when `covey ui` itself is gone. */
export class ApiError extends Error {
  /** @param {NonNullable<Failure["error"]>} failure */
  constructor(failure) {
    super(failure.message);
    this.code = failure.code;
    this.maybeCommitted = failure.maybe_committed ?? false;
  }
}

/**
 * Gives anything that a call threw the form of an ApiError.
 * @param {unknown} error
 */
export function asApiError(error) {
  if (error instanceof ApiError) return error;
  if (error instanceof DOMException && error.name === "TimeoutError") {
    return new ApiError({ code: "unavailable", message: "the agent does not answer", maybe_committed: true });
  }
  return new ApiError({ code: "unreachable", message: "the connection through covey ui broke; check that it still runs", maybe_committed: true });
}

/**
 * Fetches one document.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Routes[Route]["url"]} parameters
 * @param {AbortSignal} signal
 * @param {Routes[Route]["body"]} [body]
 * @returns {Promise<Routes[Route]["answer"]>}
 */
export async function call(route, parameters, signal, body) {
  return (await send(route, parameters, signal, body)).json();
}

/**
 * Yields a stream's documents in batches, as they arrive.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Routes[Route]["url"]} parameters
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Routes[Route]["answer"][]>}
 */
export async function* stream(route, parameters, signal) {
  const response = await send(route, parameters, signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (reader) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    const documents = lines.filter((line) => line.trim()).map((line) => JSON.parse(line));
    /** @type {Failure["error"] | undefined} */
    const failure = documents.at(-1)?.error;
    if (failure) documents.pop();
    if (documents.length > 0) yield documents;
    if (failure) throw new ApiError(failure);
  }
}

/**
 * @param {string} route
 * @param {Record<string, string | number | boolean | string[]>} parameters
 * @param {AbortSignal} signal
 * @param {object} [body]
 */
async function send(route, parameters, signal, body) {
  let [method, path = ""] = route.split(" /");
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (path.includes(`{${name}}`)) path = path.replace(`{${name}}`, encodeURIComponent(String(value)));
    else for (const each of [value].flat()) query.append(name, String(each));
  }
  const response = await fetch(`${path}?${query}`, { method, signal, body: body && JSON.stringify(body) });
  if (!response.ok) throw await readFailure(response);
  return response;
}

/** @param {Response} response */
async function readFailure(response) {
  if (response.headers.get("Content-Type") !== "application/json") {
    return new ApiError({ code: "forbidden", message: (await response.text()).trim() });
  }
  /** @type {Partial<Failure>} */
  const failure = await response.json().catch(() => ({}));
  const message = response.status === 503 ? "the agent is not in touch with a leader" : `the agent answered ${response.status}`;
  return new ApiError(failure.error ?? { code: "unavailable", message });
}
