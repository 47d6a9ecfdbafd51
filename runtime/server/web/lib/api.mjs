// The one way to the server. It uses only what /docs describes.

import { t } from "./language.mjs";
import { parse } from "./json.mjs";
import { queryOf } from "./route.mjs";
import { session } from "./session.mjs";

/** @typedef {{body?: Json, query?: Query, etag?: string, signal?: AbortSignal}} Options */

export class ApiError extends Error {
  /** @param {Api.Failure} reply */
  constructor(reply) {
    super(reply.error.message);
    this.reply = reply;
    this.code = reply.error.code;
    this.field = reply.error.field;
  }
}

export const unanswered = () => new Error(t("The server does not answer. Is it running?"));

/**
 * A path in which each value is one segment.
 * @type {(strings: TemplateStringsArray, ...values: (string | number)[]) => string}
 */
export const path = (strings, ...values) => String.raw(strings, ...values.map(encodeURIComponent));

/** @type {(method: string, route: string, options?: Options) => Promise<Response>} */
export async function request(method, route, { body, query, etag, signal } = {}) {
  const headers = {
    "Authorization": `Bearer ${session.token}`,
    "Content-Type": "application/json",
    ...(etag && { "If-Match": `"${etag}"` }),
  };
  const response = await fetch(`api/${route}${queryOf(query)}`, {
    method,
    headers,
    signal,
    body: JSON.stringify(body),
  }).catch((cause) => Promise.reject(signal?.aborted ? cause : unanswered()));
  if (response.ok) return response;
  if (response.status === 401 && session.key) session.signOut();
  const isOurs = response.headers.get("Content-Type")?.includes("json");
  throw isOurs ? new ApiError(parse(await response.text())) : new Error(`${response.status} ${response.statusText}`);
}

/** @type {(method: string, route: string, options?: Options) => Promise<Json>} */
export const send = async (method, route, options) =>
  parse((await (await request(method, route, options)).text()) || "null");

/** @type {(route: string, query?: Query) => Promise<Json>} */
export const get = (route, query) => send("GET", route, { query });

/** @type {(route: string, body?: Json) => Promise<Json>} */
export const post = (route, body) => send("POST", route, { body });

/** @type {(query?: Query) => Promise<Api.SkillSummary[]>} */
export async function allSkills(query) {
  /** @type {Api.SkillSummaryPage} */
  const page = await get("skills", { ...query, limit: 1000 });
  return page.next_cursor ? [...page.items, ...(await allSkills({ ...query, cursor: page.next_cursor }))] : page.items;
}

/**
 * A call that fails has an envelope too.
 * @type {(route: string, body?: Json) => Promise<Api.Envelope>}
 */
export const postCall = (route, body) =>
  post(route, body).catch((error) => (error.reply?.execution_id ? error.reply : Promise.reject(error)));

/** @type {(call: Api.Execute) => Promise<Api.Envelope>} */
export const execute = (call) => postCall("execute", call);

/** @type {(route: string, body: Json, signal: AbortSignal, onEvent: Change<Json>) => Promise<void>} */
export async function stream(route, body, signal, onEvent) {
  const reader = (await request("POST", route, { body, signal })).body
    ?.pipeThrough(new TextDecoderStream())
    .getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) onEvent(parse(line.slice(5)));
  }
}
