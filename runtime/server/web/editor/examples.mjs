import { html } from "../lib/html.mjs";
import { inner, unlessEmpty } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { Input } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { SchemaForm } from "../parts/schema-form.mjs";

/** @param {Bound & {schema: Schema}} props */
export function Examples({ value = [], onValue, schema }) {
  /** @type {(example: Api.Example, at: number) => View} */
  const row = (example, at) => {
    const own = { value: example, onValue: (/** @type {Json} */ changed) => onValue(value.with(at, changed)) };
    const label = t("Example {number}", { number: at + 1 });
    return html`
      <div class="example" role="group" aria-label=${label}>
        <div class="row fixed">
          <${Input}
            class="grow"
            required=${!example.input}
            aria-label=${t("Request")}
            placeholder=${t("What a user might say")}
            ...${inner(own, "request")}
          />
          <button
            type="button"
            class="quiet"
            aria-label=${t("Remove {name}", { name: label })}
            onClick=${() => onValue(value.toSpliced(at, 1))}
          >
            ✕
          </button>
        </div>
        <details>
          <summary>${example.input ? t("Its input") : t("Give it an input")}</summary>
          <div class="fields">
            <${SchemaForm}
              schema=${{ ...schema, required: [] }}
              value=${example.input ?? {}}
              onValue=${(/** @type {Fields} */ input) => inner(own, "input").onValue(unlessEmpty(input))}
            />
          </div>
        </details>
      </div>
    `;
  };
  return html`
    <${Card}
      title=${t("Examples")}
      beside=${html`
        <small>${t("Examples teach the router when to pick this skill.")}</small>
      `}
    >
      ${value.map(row)}
      <div><button type="button" onClick=${() => onValue([...value, {}])}>${t("Add an example")}</button></div>
    <//>
  `;
}
