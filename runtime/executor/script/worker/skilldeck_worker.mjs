// Serves calls to one JavaScript skill. The protocol is described in mod.rs.

import { Socket } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** @type {{root: string, entry: {file: string}, names: string[]}} */
const setup = JSON.parse(process.argv.pop() ?? "");
const rootUrl = pathToFileURL(setup.root).href;

// A print must be in the pipe before the reply is sent, or it would miss its own call's record.
for (const stream of [process.stdout, process.stderr]) Reflect.get(stream, "_handle")?.setBlocking?.(true);

/** @returns {Promise<(params: unknown, tools: object) => unknown>} */
async function load() {
  const exports = await import(pathToFileURL(join(setup.root, setup.entry.file)).href);
  const named = setup.names.flatMap((name) => [exports[name], exports.default?.[name]]);
  const found = [...named, exports.default].find((candidate) => typeof candidate === "function");
  if (!found) throw new Error(`${setup.entry.file} exports no function \`${setup.names[0]}\``);
  return found;
}

/**
 * Gives JSON a form for what `JSON.stringify` would drop or refuse.
 * @this {Record<string, unknown>}
 * @param {string} key
 * @param {unknown} value
 * @returns {unknown}
 */
function plain(key, value) {
  const original = this[key];
  if (original instanceof Uint8Array) return { base64: Buffer.from(original).toString("base64") };
  if (typeof value === "string") return value.toWellFormed?.() ?? value;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  return value;
}

/** @type {(error: unknown) => string} */
function describe(error) {
  /** @type {(text: string) => string} */
  const relative = (text) => text.replaceAll(`${rootUrl}/`, "").replaceAll(`${setup.root}/`, "");
  const frames = error instanceof Error ? error.stack?.split("\n") : undefined;
  const own = frames?.filter((frame) => !frame.includes(import.meta.url) && !frame.includes("node:internal"));
  const message = typeof error === "object" && !(error instanceof Error) ? JSON.stringify(error, plain) : String(error);
  // `fetch` says only that it failed, and keeps the reason here.
  const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
  return JSON.stringify({ message: relative(message + cause), traceback: own && relative(own.join("\n")) }, plain);
}

/** @type {(key: string, value: unknown) => unknown} */
function refuseRounded(key, value) {
  if (Number.isInteger(value) && !Number.isSafeInteger(value) && Math.abs(Number(value)) <= 2 ** 64) {
    throw new RangeError(`\`${key}\` is too large an integer for JavaScript to keep exact; send it as a string`);
  }
  return value;
}

const channel = new Socket({ fd: 3 }).setEncoding("utf8");
/** @typedef {{data?: unknown, error?: {code: string, message: string, upstream_status?: number}}} Envelope */
/** @type {Map<number, {answered: Promise<Envelope>, answer: (envelope: Envelope) => void}>} */
const openCalls = new Map();
let callsMade = 0;
let isServing = false;
/** @type {Awaited<ReturnType<typeof load>> | undefined} */
let run;

/**
 * Calls another skill, or `name@version`, and resolves to its result.
 * @type {(name: string, params?: unknown) => Promise<unknown>}
 */
async function execute(name, params = {}) {
  if (!isServing) throw new Error("execute() works only during a call");
  const id = callsMade++;
  channel.write(`C${JSON.stringify({ id, skill: String(name), params }, plain)}\n`);
  /** @type {(envelope: Envelope) => void} */
  let answer = () => {};
  /** @type {Promise<Envelope>} */
  const answered = new Promise((resolve) => (answer = resolve));
  openCalls.set(id, { answered, answer });
  const { data, error } = await answered;
  if (!error) return data;
  const details = { name: "SkillError", code: error.code, upstreamStatus: error.upstream_status };
  throw Object.assign(new Error(`\`${name}\` failed: ${error.message}`), details);
}
Reflect.set(globalThis, "execute", execute);

/** @type {(request: string) => Promise<void>} */
async function serve(request) {
  let reply;
  isServing = true;
  try {
    run ??= await load();
    const params = JSON.parse(request, /\d{16}/.test(request) ? refuseRounded : undefined);
    reply = `R${JSON.stringify(await run(params, { execute }), plain) ?? "null"}`;
  } catch (error) {
    reply = (run ? "E" : "L") + describe(error);
  }
  isServing = false;
  // A call that was not awaited still belongs to this one.
  await Promise.all([...openCalls.values()].map((call) => call.answered));
  channel.write(`${reply}\n`);
}

let received = "";
// Not readline, which also ends a line at U+2028.
for await (const piece of channel) {
  received += piece;
  if (!piece.includes("\n")) continue;
  const lines = received.split("\n");
  received = lines.pop() ?? "";
  for (const line of lines) {
    if (line.startsWith("A")) {
      const { id, envelope } = JSON.parse(line.slice(1));
      openCalls.get(id)?.answer(envelope);
      openCalls.delete(id);
    } else if (line.startsWith("T")) {
      process.env.TRACEPARENT = line.slice(1);
    } else {
      void serve(line);
    }
  }
}
process.exit(0);
