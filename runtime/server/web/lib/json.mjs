/**
 * Keeps the digits of an integer that a double would round, such as a 64-bit id.
 * @param {string} text
 * @returns {Json}
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? JSON.rawJSON?.(context?.source ?? "")
      : value;
  return JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
}

/** @type {(text: string) => Json} */
export function parseOrText(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** @type {(value: Json) => string} */
export const pretty = (value) => JSON.stringify(value, null, 2) ?? "";

/** @type {(value: Json) => string} */
export const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @type {(a: Json, b: Json) => boolean} */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @type {(value: Json) => boolean} */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);

/**
 * A copy with these fields set, and without those that are `undefined`.
 * @type {(object: Fields | undefined, fields: Fields) => Fields}
 */
export const merged = (object, fields) =>
  Object.fromEntries(Object.entries({ ...object, ...fields }).filter(([, value]) => value !== undefined));

/** @type {(object: Fields) => Fields | undefined} */
export const unlessEmpty = (object) => (Object.keys(object).length ? object : undefined);

/**
 * One key of a map that a form edits. An empty text removes it.
 * @type {(map: Bound, key: string) => Bound}
 */
export const inner = ({ value, onValue }, key) => ({
  value: value?.[key],
  onValue: (own) => onValue(merged(value, { [key]: own === "" ? undefined : own })),
});
