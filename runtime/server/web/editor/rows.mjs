// A map, edited as rows with names.

import { useState } from "preact/hooks";
import { html } from "../lib/html.mjs";
import { asText, parseOrText, same, unlessEmpty } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { Input, Parsed, Suggesting } from "../parts/controls.mjs";

/** @typedef {{name: string, value: Json}} Row */

/**
 * Rows can have an empty or a repeated name while they are typed, which a map cannot.
 * @param {Fields} map
 * @param {Change<Fields>} onMap
 */
export function useRows(map, onMap) {
  /** @type {(rows: Row[]) => Fields} */
  const mapOf = (rows) => Object.fromEntries(rows.map(({ name, value }) => [name, value]));
  const [typed, setTyped] = useState(/** @type {Row[]} */ ([]));
  const rows = same(mapOf(typed), map) ? typed : Object.entries(map).map(([name, value]) => ({ name, value }));
  /** @type {Change<Row[]>} */
  const setRows = (changed) => {
    setTyped(changed);
    onMap(mapOf(changed));
  };
  return {
    rows,
    /** @type {Change<Json>} */
    add: (value) => setRows([...rows, { name: "", value }]),
    /** @type {(at: number, value: Json) => void} */
    setValue: (at, value) => setRows(rows.with(at, { ...rows[at], value })),
    /** @type {(at: number, label: string) => View} */
    nameInput: (at, label) => html`
      <${Input}
        required
        class="code"
        aria-label=${label}
        placeholder=${t("Name")}
        value=${rows[at].name}
        fault=${rows.findIndex((row) => row.name === rows[at].name) < at ? t("This name is used twice.") : undefined}
        onValue=${(/** @type {string} */ name) => setRows(rows.with(at, { ...rows[at], name }))}
      />
    `,
    /** @type {(at: number) => View} */
    removeButton: (at) => html`
      <button
        type="button"
        class="quiet"
        aria-label=${t("Remove {name}", { name: rows[at].name })}
        onClick=${() => setRows(rows.toSpliced(at, 1))}
      >
        ✕
      </button>
    `,
  };
}

/**
 * A template, or a plain value. Unless `isText`, what reads as JSON is that: 5 is a number, and "5" a text.
 * @param {{isText?: boolean, suggestions: string[]} & Attributes} props
 */
export function ValueInput({ isText, ...rest }) {
  /** @type {(value: Json) => string} */
  const write = (value) => (isText || parseOrText(asText(value)) === value ? asText(value) : JSON.stringify(value));
  return html`
    <${Parsed}
      class="code"
      spellcheck=${false}
      ...${rest}
      as=${Suggesting}
      read=${isText ? String : parseOrText}
      write=${write}
    />
  `;
}

/** @param {Bound & {label: string, adding: string, isText?: boolean, suggestions: string[]}} props */
export function Pairs({ label, adding, value, onValue, isText, suggestions }) {
  const { rows, add, setValue, nameInput, removeButton } = useRows(value ?? {}, (map) => onValue(unlessEmpty(map)));
  return html`
    <fieldset class="wide">
      <legend>${label}</legend>
      ${rows.map(
        (row, at) => html`
          <div class="pair">
            ${nameInput(at, t("Name {number}", { number: at + 1 }))}
            <${ValueInput}
              aria-label=${t("Value {number}", { number: at + 1 })}
              placeholder=${t("Value")}
              isText=${isText}
              suggestions=${suggestions}
              value=${row.value === "" ? undefined : row.value}
              onValue=${(/** @type {Json} */ own) => setValue(at, own === undefined ? "" : own)}
            />
            ${removeButton(at)}
          </div>
        `,
      )}
      <div><button type="button" onClick=${() => add("")}>${adding}</button></div>
    </fieldset>
  `;
}
