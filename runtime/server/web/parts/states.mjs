// What a view shows while it is loading, when that fails, and when it is empty.

import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { word } from "../lib/words.mjs";

/**
 * The server's messages mark names with backticks.
 * @type {(props: {text: string}) => View}
 */
export const Message = ({ text }) =>
  text.split(/`([^`\n]+)`/).map((part, at) =>
    at % 2
      ? html`
          <code>${part}</code>
        `
      : part,
  );

/** @type {(props: {error: {message: string, code?: string}, children?: View}) => View} */
export const Failure = ({ error, children }) => html`
  <div class="callout bad" role="alert">
    <strong>${error.code ? word(error.code) : t("Something went wrong")}</strong>
    <p><${Message} text=${error.message} /></p>
    ${children}
  </div>
`;

/** @type {(props: {title: string, children?: View}) => View} */
export const Empty = ({ title, children }) => html`
  <div class="empty">
    <strong>${title}</strong>
    ${
      children &&
      html`
        <p>${children}</p>
      `
    }
  </div>
`;

export const Loading = () => html`
  <div class="empty loading" role="status">${t("Loading…")}</div>
`;

/**
 * Old data stays in view under the error of a poll.
 * @template T
 * @param {Resource<T>} resource
 * @param {(data: T) => View} view
 * @returns {View}
 */
export function loaded({ data, error, reload }, view) {
  const retry = html`
    <button type="button" onClick=${reload}>${t("Try again")}</button>
  `;
  return [
    error &&
      html`
        <${Failure} error=${error}>${retry}<//>
      `,
    data === undefined
      ? !error &&
        html`
          <${Loading} />
        `
      : view(data),
  ];
}

/** @type {(props: {waiting: number, catchUp: () => void}) => View} */
export const Waiting = ({ waiting, catchUp }) => html`
  <span role="status">
    ${
      waiting > 0 &&
      html`
        <button class="primary" onClick=${catchUp}>${t("Show {count} new", { count: waiting })}</button>
      `
    }
  </span>
`;
