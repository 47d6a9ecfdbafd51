// Parameters as a table or as JSON Schema. Both edit one schema, and the table changes only the keywords that it shows.

import { useState } from "preact/hooks";
import { html } from "../lib/html.mjs";
import { asText, inner, isObject, merged, parse, parseOrText, same } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { propertiesOf, typeOf } from "../lib/schema.mjs";
import { worded } from "../lib/words.mjs";
import { Check, Choice, Field, Input, JsonInput, Parsed, Select, WordsInput } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { useRows } from "./rows.mjs";

const TYPES = ["string", "integer", "number", "boolean", "array", "object"];
const IN_TABLE = new Set(["type", "title", "description", "default", "enum", "ui:widget"]);

/** @type {(text: string) => Schema} */
function readSchema(text) {
  const schema = parse(text);
  const isUsable =
    schema?.type === "object" && isObject(schema.properties ?? {}) && Array.isArray(schema.required ?? []);
  if (!isUsable) throw new Error(t("A schema has the type object, and a map of properties."));
  return schema;
}

/** @param {Bound} props */
export function Parameters({ value, onValue }) {
  const [view, setView] = useState("table");
  /** @type {Change<string>} */
  const show = (wanted) => {
    // What is half typed is not in the schema yet.
    const unfinished = /** @type {HTMLInputElement | null} */ (document.querySelector(".parameters :invalid"));
    if (unfinished) unfinished.reportValidity();
    setView(unfinished ? view : wanted);
  };
  const views = html`
    <${Choice}
      label=${t("View")}
      options=${[
        ["table", t("Table")],
        ["json", "JSON Schema"],
      ]}
      value=${view}
      onValue=${show}
    />
  `;
  return html`
    <${Card} title=${t("Parameters")} beside=${views}>
      <div class="parameters stack">
        ${
          view === "table"
            ? html`
                <${Table} value=${value ?? { type: "object" }} onValue=${onValue} />
              `
            : html`
                <${JsonInput}
                  aria-label=${t("Parameters as JSON")}
                  rows=${16}
                  read=${readSchema}
                  value=${value}
                  onValue=${onValue}
                />
              `
        }
      </div>
    <//>
  `;
}

/** @param {Bound} props */
function Table({ value: whole, onValue }) {
  const declared = propertiesOf(whole);
  const { rows, add, setValue, nameInput, removeButton } = useRows(
    Object.fromEntries(declared.map(({ name, schema, required }) => [name, { schema, required }])),
    (map) => {
      const isKept = (/** @type {string} */ name) => map[name]?.required ?? !declared.some((own) => own.name === name);
      const required = [...new Set([...(whole.required ?? []), ...Object.keys(map)])].filter(isKept);
      const properties = Object.fromEntries(Object.entries(map).map(([name, own]) => [name, own.schema]));
      onValue(merged(whole, { properties, required: required.length ? required : undefined }));
    },
  );
  return html`
    ${rows.map(
      ({ value: own }, at) => html`
        <div class="parameter" role="group" aria-label=${t("Parameter {number}", { number: at + 1 })}>
          <${Parameter}
            name=${nameInput(at, t("Name"))}
            remove=${removeButton(at)}
            required=${inner({ value: own, onValue: (changed) => setValue(at, changed) }, "required")}
            schema=${{ value: isObject(own.schema) ? own.schema : {}, onValue: (/** @type {Schema} */ schema) => setValue(at, { ...own, schema }) }}
          />
        </div>
      `,
    )}
    <div>
      <button type="button" onClick=${() => add({ schema: { type: "string" }, required: true })}>
        ${t("Add a parameter")}
      </button>
    </div>
  `;
}

/** @param {{name: View, remove: View, required: Bound, schema: Bound}} props */
function Parameter({ name, remove, required, schema }) {
  const type = typeOf(schema.value);
  const read = type === "string" ? String : parseOrText;
  const others = Object.keys(schema.value).filter((keyword) => !IN_TABLE.has(keyword));
  /** @type {Change<string>} */
  const setType = (wanted) =>
    schema.onValue(
      merged(wanted === "array" ? { items: { type: "string" } } : {}, {
        ...schema.value,
        type: wanted || undefined,
        ...(wanted !== "array" && same(schema.value.items, { type: "string" }) && { items: undefined }),
      }),
    );
  const choices = inner(schema, "enum");
  const widgets = [
    ["textarea", t("Several lines")],
    ["password", t("Password")],
    ["date", t("Date")],
    ["radio", t("Buttons")],
  ];
  return html`
    <div class="line">
      ${name}
      <${Select}
        aria-label=${t("Type")}
        none=${t("Any type")}
        options=${worded(TYPES)}
        value=${type}
        onValue=${setType}
      />
      <${Input} aria-label=${t("Description")} placeholder=${t("Description")} ...${inner(schema, "description")} />
      <${Check} label=${t("Required")} ...${required} />
      ${remove}
    </div>
    <details>
      <summary>${t("More")}</summary>
      <div class="fields">
        <${Field} label=${t("Label in forms")}><${Input} ...${inner(schema, "title")} /><//>
        <${Field} label=${t("Default")}><${Parsed} read=${read} write=${asText} ...${inner(schema, "default")} /><//>
        <${Field} label=${t("Choices")} hint=${t("Separated by commas.")}>
          <${WordsInput} value=${choices.value} each=${read} onValue=${choices.onValue} />
        <//>
        <${Field} label=${t("Shown as")}><${Select} none="" options=${widgets} ...${inner(schema, "ui:widget")} /><//>
        ${
          others.length > 0 &&
          html`
            <small class="wide">
              ${t("Kept as it is in the JSON Schema: {keywords}", { keywords: others.join(", ") })}
            </small>
          `
        }
      </div>
    </details>
  `;
}
