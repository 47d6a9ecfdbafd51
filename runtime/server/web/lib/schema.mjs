// What forms need to know of a JSON Schema.

import { isObject, merged } from "./json.mjs";

/**
 * Follows a `$ref`, and takes "this or null" for this.
 * @type {(schema: Json, root: Schema) => Schema}
 */
export function resolved(schema, root) {
  if (!isObject(schema)) return {};
  const options = (schema.anyOf ?? schema.oneOf)?.filter((/** @type {Schema} */ option) => option.type !== "null");
  const own = options?.length === 1 ? merged(options[0], { ...schema, anyOf: undefined, oneOf: undefined }) : schema;
  /** @type {string[]} */
  const steps = own.$ref?.split("/").slice(1) ?? [];
  return own.$ref ? { ...steps.reduce((inner, step) => inner?.[step], root), ...own } : own;
}

/** @type {(schema: Schema) => string | undefined} */
export function typeOf(schema) {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return types.length === 1 ? types[0] : undefined;
}

/** @type {(schema: Schema) => {name: string, schema: Json, required: boolean}[]} */
export const propertiesOf = (schema) =>
  Object.entries(schema.properties ?? {}).map(([name, own]) => ({
    name,
    schema: own,
    required: !!schema.required?.includes(name),
  }));

/**
 * What a new form holds. A required checkbox that is left alone means no. `depth` ends a schema that refers to itself.
 * @type {(schema: Schema, root?: Schema, depth?: number) => Fields}
 */
export function blankOf(schema, root = schema, depth = 4) {
  const blanks = propertiesOf(resolved(schema, root)).map(({ name, schema: written, required }) => {
    const own = resolved(written, root);
    const least =
      typeOf(own) === "boolean" ? false : own.properties && depth > 0 ? blankOf(own, root, depth - 1) : undefined;
    return [name, own.default ?? (required ? least : undefined)];
  });
  return merged({}, Object.fromEntries(blanks));
}
