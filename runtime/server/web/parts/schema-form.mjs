// The fields of a form, made from a JSON Schema. The server validates; `fault` is its error, shown at the field that it names.

import { html } from "../lib/html.mjs";
import { asText, isObject, merged, parse, unlessEmpty } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { blankOf, propertiesOf, resolved, typeOf } from "../lib/schema.mjs";
import { Check, Choice, Field, Input, JsonInput, NumberInput, Select } from "./controls.mjs";
import { Message } from "./states.mjs";

/** @typedef {{schema: Schema, root: Schema, value: Json, onValue: Change<Json>, at: string[], fault?: Api.CallError | null, isUnused?: boolean}} Place */
/** @typedef {Place & {label: string, required?: boolean}} Labelled */

/** A schema may refer to itself. */
const MAX_DEPTH = 4;
/** @type {Record<string, string>} */
const INPUT_TYPES = { password: "password", email: "email", uri: "url", url: "url", date: "date", color: "color" };

/** @param {{schema: Schema, value: Fields, onValue: Change<Fields>, fault?: Api.CallError | null}} props */
export function SchemaForm({ schema, value, onValue, fault }) {
  const own = resolved(schema, schema);
  if (propertiesOf(own).length)
    return html`
      <${Properties} ...${{ schema: own, root: schema, value, onValue, fault, at: [] }} />
    `;
  return html`
    <details open=${!!unlessEmpty(value)}>
      <summary>${t("It declares no parameters.")}</summary>
      <${Field} label=${t("Parameters as JSON")}>
        <${JsonInput} value=${unlessEmpty(value)} onValue=${(/** @type {Json} */ given) => onValue(given ?? {})} />
      <//>
    </details>
  `;
}

/**
 * A value that the schema does not declare has a field too, so that it can be seen and cleared.
 * @type {(place: Place) => ReturnType<typeof propertiesOf>}
 */
const fieldsOf = ({ schema, value }) => [
  ...propertiesOf(schema),
  ...Object.keys(value ?? {})
    .filter((name) => !Object.hasOwn(schema.properties ?? {}, name))
    .map((name) => ({ name, schema: { description: t("The skill has no such parameter.") }, required: false })),
];

/**
 * Nothing is required within an optional object that has been left empty.
 * @type {(place: Place) => View}
 */
const Properties = (place) =>
  fieldsOf(place).map(({ name, schema, required }) => {
    const own = resolved(schema, place.root);
    const value = Object.hasOwn(place.value ?? {}, name) ? place.value[name] : undefined;
    return html`
      <${Property}
        key=${name}
        ...${place}
        schema=${own}
        at=${[...place.at, name]}
        label=${own.title ?? name}
        required=${required && !place.isUnused}
        isUnused=${value === undefined && (place.isUnused || !required)}
        value=${value}
        onValue=${(/** @type {Json} */ given) => place.onValue(merged(place.value ?? blankOf(place.schema, place.root), { [name]: given }))}
      />
    `;
  });

/** @param {Labelled} place */
function Property(place) {
  const { schema, value, onValue, label, fault, at } = place;
  const [type, widget] = [typeOf(schema), schema["ui:widget"]];
  const hint = schema["ui:help"] ?? schema.description;
  const blamed = `${fault?.field?.replace(/\[(\d+)\]/g, ".$1")}.`;
  const isGroup =
    at.length < MAX_DEPTH &&
    ((type === "object" && schema.properties && isObject(value ?? {})) ||
      (type === "array" && isObject(schema.items) && Array.isArray(value ?? [])));
  const isBlamed = isGroup ? blamed === `${at.join(".")}.` : blamed.startsWith(`${at.join(".")}.`);
  const error =
    fault && isBlamed
      ? html`
          <${Message} text=${fault.message} />
        `
      : undefined;
  const isRadio = schema.enum && widget === "radio";
  if (widget === "hidden" && !error) return null;
  if (!isGroup && !isRadio)
    return html`
      <${Field} label=${label} hint=${hint} error=${error}>${control(place)}<//>
    `;
  return html`
    <fieldset>
      <legend class=${place.required ? "required" : undefined}>${label}</legend>
      ${
        hint &&
        html`
          <small>${hint}</small>
        `
      }${
        error &&
        html`
          <small class="bad" role="alert">${error}</small>
        `
      }
      ${
        isRadio
          ? html`
              <${Choice} label=${label} ...${choices(place)} />
            `
          : type === "array"
            ? html`
                <${Items} ...${place} />
              `
            : html`
                <${Properties} ...${place} onValue=${(/** @type {Fields} */ fields) => onValue(unlessEmpty(fields))} />
              `
      }
    </fieldset>
  `;
}

/** @param {Labelled} place */
function Items(place) {
  const { value, onValue, label, at, root } = place;
  /** @type {Json[]} */
  const items = value ?? [];
  const schema = resolved(place.schema.items, root);
  const blank = schema.properties ? blankOf(schema, root) : typeOf(schema) === "boolean" ? false : undefined;
  return html`
    ${items.map(
      (item, index) => html`
        <div class="item">
          <${Property}
            ...${place}
            schema=${schema}
            value=${item}
            at=${[...at, String(index)]}
            label=${`${label} ${index + 1}`}
            required
            isUnused=${false}
            onValue=${(/** @type {Json} */ given) => onValue(items.with(index, given))}
          />
          <button
            type="button"
            class="quiet"
            aria-label=${t("Remove {name}", { name: `${label} ${index + 1}` })}
            onClick=${() => onValue(items.length > 1 || place.required ? items.toSpliced(index, 1) : undefined)}
          >
            ✕
          </button>
        </div>
      `,
    )}
    <div>
      <button type="button" onClick=${() => onValue([...items, blank])}>${t("Add to {name}", { name: label })}</button>
    </div>
  `;
}

/**
 * Choices need not be texts, so each goes by its JSON.
 * @param {Place} place
 */
const choices = ({ schema, value, onValue }) => ({
  options: schema.enum.map((/** @type {Json} */ choice, /** @type {number} */ at) => [
    JSON.stringify(choice),
    schema["ui:enumNames"]?.[at] ?? asText(choice),
  ]),
  value: JSON.stringify(value),
  onValue: (/** @type {string} */ chosen) => onValue(chosen ? parse(chosen) : undefined),
});

/** @type {(props: Attributes) => View} */
const Slider = (props) => html`
  <div class="row fixed">
    <${NumberInput} class="grow" ...${props} />
    <output>${props.value ?? "–"}</output>
  </div>
`;

/** @type {(place: Labelled) => View} */
function control(place) {
  const { schema, value, onValue, required } = place;
  const [type, widget] = [typeOf(schema), schema["ui:widget"]];
  const common = { value: value ?? undefined, onValue, required, placeholder: schema["ui:placeholder"] };
  if (schema.enum)
    return html`
      <${Select} ...${choices(place)} required=${required} none="" />
    `;
  if (type === "boolean")
    return html`
      <${Check} value=${value} onValue=${onValue} />
    `;
  if (type === "integer" || type === "number") {
    const range = {
      type: "range",
      min: schema.minimum,
      max: schema.maximum,
      step: schema.multipleOf ?? (type === "integer" ? 1 : "any"),
    };
    return html`
      <${widget === "range" ? Slider : NumberInput} ...${common} ...${widget === "range" && range} />
    `;
  }
  if (type !== "string")
    return html`
      <${JsonInput} ...${common} placeholder="JSON" />
    `;

  return html`
    <${Input}
      ...${common}
      ...${widget === "textarea" ? { rows: 4 } : { type: INPUT_TYPES[widget ?? schema.format] }}
      onValue=${(/** @type {string} */ text) => onValue(text || undefined)}
    />
  `;
}
