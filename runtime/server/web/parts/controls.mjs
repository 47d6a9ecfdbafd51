// Inputs. Each takes a `value` and calls `onValue`.

import { cloneElement } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../lib/html.mjs";
import { asText, parse, pretty, same } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";

/** @typedef {Event & {currentTarget: HTMLInputElement}} Typed */

/**
 * Gives its one control a label, a hint and an error.
 * @param {{label: string, hint?: View, error?: string, wide?: boolean, children: import("preact").VNode<Fields>}} props
 */
export function Field({ label, hint, error, wide, children }) {
  const id = useId();
  const described = { id, "aria-describedby": `${id}-more`, "aria-invalid": error ? true : undefined };
  return html`
    <div class=${wide ? "field wide" : "field"}>
      <label for=${id} class=${children.props.required ? "required" : undefined}>${label}</label>
      ${cloneElement(children, described)}
      <div id=${`${id}-more`}>
        ${
          error &&
          html`
            <small class="bad" role="alert">${error}</small>
          `
        }${
          hint &&
          html`
            <small>${hint}</small>
          `
        }
      </div>
    </div>
  `;
}

/**
 * With `rows` it has several lines. A `fault` keeps its form from being submitted.
 * @param {{value?: string | null, onValue: Change<string>, rows?: number, fault?: string} & Attributes} props
 */
export function Input({ value, onValue, rows: wanted, fault, ...rest }) {
  // An input of one line would drop line breaks, and going back to one would lose the focus.
  const hadLines = useRef(false);
  hadLines.current ||= /\n/.test(value ?? "");
  const rows = wanted ?? (hadLines.current ? 4 : undefined);
  const element = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => element.current?.setCustomValidity(fault ?? ""), [fault]);
  return html`
    <${rows ? "textarea" : "input"}
      autocomplete="off"
      ...${rest}
      ref=${element}
      rows=${rows}
      value=${value ?? ""}
      aria-invalid=${fault ? true : rest["aria-invalid"]}
      title=${fault}
      onInput=${(/** @type {Typed} */ event) => onValue(event.currentTarget.value)}
    />
  `;
}

/**
 * For a value that is not text. What was typed stays as it is for as long as it means `value`, or means nothing yet.
 * `read` throws for the latter, and an empty input is `undefined`.
 * @param {{value: Json, onValue: Change<Json>, read: (text: string) => Json, write: (value: Json) => string, as?: unknown} & Attributes} props
 */
export function Parsed({ value, onValue, read, write, as = Input, ...rest }) {
  const [typed, setTyped] = useState({ value, text: value === undefined ? "" : write(value), fault: "" });
  const shown = same(typed.value, value) ? typed : { text: value === undefined ? "" : write(value), fault: "" };
  /** @type {Change<string>} */
  const take = (text) => {
    try {
      const meant = text === "" ? undefined : read(text);
      setTyped({ value: meant, text, fault: "" });
      onValue(meant);
    } catch (error) {
      setTyped({ value, text, fault: /** @type {Error} */ (error).message });
    }
  };
  return html`
    <${as} ...${rest} value=${shown.text} fault=${shown.fault} onValue=${take} />
  `;
}

/** @type {(text: string) => Json} */
function readNumber(text) {
  // A Chinese keyboard gives full-width digits.
  const plain = text.normalize("NFKC").trim();
  if (!plain || !Number.isFinite(Number(plain))) throw new Error(t("Enter a number."));
  return /^-?[1-9]\d*$/.test(plain) ? parse(plain) : Number(plain);
}

/** @type {(props: Attributes) => View} */
export const NumberInput = (props) => html`
  <${Parsed} ...${props} read=${readNumber} write=${JSON.stringify} />
`;

/** @type {(props: Attributes) => View} */
export const JsonInput = (props) => html`
  <${Parsed} rows=${3} class="code" spellcheck=${false} read=${parse} write=${pretty} ...${props} />
`;

/**
 * A list, typed with commas. A word that has a comma stands in quotes, and `each` reads any other that is new.
 * @param {{value?: Json, each?: (word: string) => Json} & Attributes} props
 */
export function WordsInput({ value, each = String, ...rest }) {
  /** @type {(word: Json) => string} */
  const spell = (word) => (/[,，、"]|^\s|\s$|^$/.test(asText(word)) ? JSON.stringify(asText(word)) : asText(word));
  const known = new Map([value ?? []].flat().map((word) => [spell(word), word]));
  /** @type {(text: string) => Json[]} */
  const read = (text) =>
    (text.match(/"(?:[^"\\]|\\.)*"|[^\s,，、][^,，、]*/g) ?? [])
      .map((word) => word.trim())
      .map((word) => (known.has(word) ? known.get(word) : word.startsWith('"') ? parse(word) : each(word)));
  const write = (/** @type {Json} */ words) => [words].flat().map(spell).join(", ");
  return html`
    <${Parsed} value=${value} read=${read} write=${write} ...${rest} />
  `;
}

/**
 * Offers `suggestions`, and takes any text.
 * @param {{suggestions: string[]} & Attributes} props
 */
export function Suggesting({ suggestions, ...rest }) {
  const id = useId();
  return html`
    <${Input} ...${rest} list=${id} />
    <datalist id=${id}>
      ${suggestions.map(
        (it) => html`
          <option value=${it} />
        `,
      )}
    </datalist>
  `;
}

/**
 * `none` is the label of the empty choice, if there is one.
 * @param {{value?: string | null, onValue: Change<string>, options: [string, string][], none?: string} & Attributes} props
 */
export function Select({ value, onValue, options, none, ...rest }) {
  const isListed = !value || options.some(([own]) => own === value);
  const all = [...(none === undefined ? [] : [["", none]]), ...options, ...(isListed ? [] : [[value, value]])];
  return html`
    <select
      ...${rest}
      value=${value ?? ""}
      onChange=${(/** @type {Typed} */ event) => onValue(event.currentTarget.value)}
    >
      ${all.map(
        ([own, label]) => html`
          <option value=${own}>${label}</option>
        `,
      )}
    </select>
  `;
}

/** @type {(props: {label?: string, value?: boolean, onValue: Change<boolean>} & Attributes) => View} */
export const Check = ({ label, value, onValue, ...rest }) => html`
  <label class="check">
    <input
      type="checkbox"
      ...${rest}
      checked=${!!value}
      onChange=${(/** @type {Typed} */ event) => onValue(event.currentTarget.checked)}
    />
    ${label}
  </label>
`;

/**
 * A few choices, all in view.
 * @param {{label: string, value?: string, onValue: Change<string>, options: [string, string][]}} props
 */
export function Choice({ label, value, onValue, options }) {
  const name = useId();
  return html`
    <div class="choice" role="radiogroup" aria-label=${label}>
      ${options.map(
        ([own, text]) => html`
          <label>
            <input type="radio" name=${name} checked=${own === value} onChange=${() => onValue(own)} />
            <span>${text}</span>
          </label>
        `,
      )}
    </div>
  `;
}

/** @type {(props: {value: string, onValue: Change<string>}) => View} */
export const ModeChoice = (props) => html`
  <${Choice}
    label=${t("Mode")}
    options=${[
      ["test", t("Test")],
      ["live", t("Live")],
    ]}
    ...${props}
  />
`;
