import { isObject, merged, same } from "../lib/json.mjs";

/**
 * Two people's changes to one value, together. `settle` decides where both changed the same part, named by its path.
 * @type {(base: Json, mine: Json, theirs: Json, settle: (path: string[], mine: Json, theirs: Json) => Json, path?: string[]) => Json}
 */
export function combined(base, mine, theirs, settle, path = []) {
  if (same(base, mine) || same(mine, theirs)) return theirs;
  if (same(base, theirs)) return mine;
  if (![base ?? {}, mine, theirs].every(isObject)) return settle(path, mine, theirs);
  const part = (/** @type {string} */ key) => [
    key,
    combined(base?.[key], mine[key], theirs[key], settle, [...path, key]),
  ];
  return merged({}, Object.fromEntries(Object.keys({ ...theirs, ...mine }).map(part)));
}
