// An edit in progress: the version that it began from, and only what has been changed since. What is not changed is not
// sent, so it keeps its spelling and its comments.

import { useState } from "preact/hooks";
import { merged, same } from "../lib/json.mjs";
import { combined } from "./merge.mjs";

/** @typedef {{header: Fields, body: string, files: string[], name?: string, version?: number, digest?: string}} Base */
/** @typedef {ReturnType<typeof useDraft>} Draft */

/**
 * Keys that have several spellings are taken as the server has understood them.
 * @type {(skill: Api.SkillDetail) => Base}
 */
export const baseOf = ({
  name,
  version,
  digest,
  header,
  body = "",
  files = [],
  description,
  title,
  parameters,
  examples,
  tags,
}) => ({
  name,
  version,
  digest,
  body,
  files,
  header: merged(header, { description, title: title ?? undefined, parameters, examples, tags }),
});

/**
 * @param {Base} first
 * @param {Record<string, string | null>} [firstFiles]
 */
export function useDraft(first, firstFiles = {}) {
  const [base, setBase] = useState(first);
  const [changes, setChanges] = useState(/** @type {Fields} */ ({}));
  const [files, setFiles] = useState(firstFiles);
  const original = (/** @type {string} */ key) => (key === "body" ? base.body : base.header[key]);
  const get = (/** @type {string} */ key) => (key in changes ? (changes[key] ?? undefined) : original(key));
  /** @type {(key: string, value: Json) => void} */
  const set = (key, value) =>
    setChanges((old) => merged(old, { [key]: same(value, original(key)) ? undefined : (value ?? null) }));
  const whole = base.digest ? changes : { ...base.header, body: base.body, ...changes };
  /**
   * This edit on top of someone else's, who has changed `theirFiles`. `clashes` are what both have changed.
   * @type {(latest: Base, theirFiles: string[], keepsMine: boolean) => {clashes: string[], apply: () => void}}
   */
  const rebased = (latest, theirFiles, keepsMine) => {
    const clashes = theirFiles.filter((path) => path in files);
    const keptFiles = Object.entries(files).filter(([path]) => keepsMine || !clashes.includes(path));
    /** @type {(path: string[], mine: Json, theirs: Json) => Json} */
    const settle = (path, mine, theirs) => {
      clashes.push(path.join("."));
      return keepsMine ? mine : theirs;
    };
    const kept = Object.keys(changes).map((key) => {
      const theirs = key === "body" ? latest.body : latest.header[key];
      const value = combined(original(key), get(key), theirs, settle, [key]);
      return [key, same(value, theirs) ? undefined : (value ?? null)];
    });
    const apply = () => {
      setBase(latest);
      setChanges(merged({}, Object.fromEntries(kept)));
      setFiles(Object.fromEntries(keptFiles));
    };
    return { clashes, apply };
  };
  return {
    base,
    files,
    get,
    rebased,
    isChanged: Object.keys(changes).length > 0 || !same(files, firstFiles),
    /** The body of the request that saves it. */
    edit: /** @type {Fields} */ ({ ...whole, files }),
    /** `null` deletes the file, and `undefined` leaves it as it was. @type {(path: string, text: string | null | undefined) => void} */
    setFile: (path, text) => setFiles((old) => merged(old, { [path]: text })),
    /** @type {(key: string) => Bound} */
    bind: (key) => ({
      value: get(key),
      onValue: (value) => set(key, value === "" && key !== "body" ? undefined : value),
    }),
  };
}
