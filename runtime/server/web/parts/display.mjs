// Small pieces that only show something.

import { fromNow, moment } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { pretty } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { href, useTitle } from "../lib/route.mjs";
import { word } from "../lib/words.mjs";
import { Copy } from "./actions.mjs";

/** A browser lays out megabytes of text slowly. Copying gives all of it. */
const MAX_SHOWN_CHARS = 100_000;
const TONES = {
  good: ["success", "active", "serving", "ran", "added"],
  warn: ["write", "timeout", "interrupted", "awaiting_approval", "deprecated", "mock", "not_ready", "paused"],
  bad: ["error", "dangerous", "revoked", "failed", "refused", "removed"],
  info: ["running", "queued", "draft", "tested", "test"],
};

/** @type {(code: string) => string} */
export const toneOf = (code) => Object.entries(TONES).find(([, codes]) => codes.includes(code))?.[0] ?? "";

/** @type {(props: {of: string}) => View} */
export const Badge = ({ of }) => html`
  <span class=${`badge ${toneOf(of)}`}>${word(of)}</span>
`;

/** @type {(props: {at?: string | null}) => View} */
export const When = ({ at }) =>
  at
    ? html`
        <time datetime=${at} title=${moment(at)}>${fromNow(at)}</time>
      `
    : "–";

/** @type {(props: {name: string}) => View} */
export const SkillLink = ({ name }) => html`
  <a href=${href(["skills", name.split("@")[0]])}>${name}</a>
`;

/**
 * `up` is the list that the page belongs to, and the children are its actions.
 * @param {{title: string, about?: View, up?: [string, string], children?: View}} props
 */
export function Heading({ title, about, up, children }) {
  useTitle(title);
  return html`
    <header class="heading">
      <div>
        ${
          up &&
          html`
            <a href=${up[0]}>${"← "}${up[1]}</a>
          `
        }
        <h1>${title}</h1>
        ${
          about &&
          html`
            <div class="about">${about}</div>
          `
        }
      </div>
      <div class="row">${children}</div>
    </header>
  `;
}

/** @type {(props: {title: string, beside?: View, children: View} & Attributes) => View} */
export const Card = ({ title, beside, children, ...rest }) => html`
  <section class="card" aria-label=${title} ...${rest}>
    <header>
      <h2>${title}</h2>
      <div class="row">${beside}</div>
    </header>
    ${children}
  </section>
`;

/**
 * A text as it is, and anything else as JSON.
 * @param {{value: Json, label?: string, whole?: boolean}} props
 */
export function Code({ value, label, whole }) {
  const text = typeof value === "string" && value ? value : pretty(value);
  return html`
    <div class="listing">
      <header>
        <h3>${label}</h3>
        <${Copy} text=${text} />
      </header>
      <pre tabindex="0">${whole ? text : text.slice(0, MAX_SHOWN_CHARS)}</pre>
      ${
        !whole &&
        text.length > MAX_SHOWN_CHARS &&
        html`
          <small>${t("Only the start is shown. Copy takes all of it.")}</small>
        `
      }
    </div>
  `;
}

/**
 * Leaves out those that have no value.
 * @type {(props: {of: [string, View][], tiles?: boolean}) => View}
 */
export const Facts = ({ of, tiles }) => html`
  <dl class=${tiles ? "tiles" : "facts"}>
    ${of.map(
      ([label, value]) =>
        value &&
        html`
          <div>
            <dt>${label}</dt>
            <dd>${value}</dd>
          </div>
        `,
    )}
  </dl>
`;

/**
 * Each column is its heading, its cell and a class. On a phone each row becomes a card.
 * @template T
 * @param {string} label
 * @param {T[]} rows
 * @param {(row: T) => unknown} keyOf
 * @param {(false | [string, (row: T) => View, string?])[]} wanted
 * @returns {View}
 */
export function table(label, rows, keyOf, wanted) {
  const columns = wanted.filter((column) => !!column);
  return html`
    <div class="table">
      <table aria-label=${label}>
        <thead>
          <tr>
            ${columns.map(
              ([head, , style]) => html`
                <th scope="col" class=${style}><span>${head}</span></th>
              `,
            )}
          </tr>
        </thead>
        <tbody>
          ${rows.map(
            (row) => html`
              <tr key=${keyOf(row)}>
                ${columns.map(
                  ([head, cell, style]) => html`
                    <td class=${style} data-label=${head}><div>${cell(row)}</div></td>
                  `,
                )}
              </tr>
            `,
          )}
        </tbody>
      </table>
    </div>
  `;
}
