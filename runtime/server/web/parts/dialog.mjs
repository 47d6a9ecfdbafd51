import { render } from "preact";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Form } from "./actions.mjs";

/**
 * Shows a modal dialog until it is closed, and gives what `close` was called with.
 * @param {string} title
 * @param {(close: (result?: Json) => void) => View} content
 * @returns {Promise<Json>}
 */
export function showDialog(title, content) {
  const dialog = document.body.appendChild(Object.assign(document.createElement("dialog"), { ariaLabel: title }));
  const open = new AbortController();
  return new Promise((resolve) => {
    /** @type {(result?: Json) => void} */
    const close = (result) => {
      open.abort();
      dialog.close();
      render(null, dialog);
      dialog.remove();
      resolve(result);
    };
    dialog.addEventListener("close", () => close(), { signal: open.signal });
    addEventListener("hashchange", () => close(), { signal: open.signal });
    render(
      html`
        <h2>${title}</h2>
        ${content(close)}
      `,
      dialog,
    );
    dialog.showModal();
  });
}

/** @type {(props: {close: () => void}) => View} */
export const Cancel = ({ close }) => html`
  <button type="button" autofocus onClick=${() => close()}>${t("Cancel")}</button>
`;

/**
 * Asks first, and then does `work`, whose error stays in the dialog.
 * @type {(question: {title: string, action: string, body: View, danger?: boolean}, work?: () => unknown) => Promise<boolean>}
 */
export const confirmThen = ({ title, action, body, danger }, work) =>
  showDialog(
    title,
    (close) => html`
      <${Form}
        action=${action}
        danger=${danger}
        beside=${html`
          <${Cancel} close=${close} />
        `}
        onSubmit=${async () => {
          await work?.();
          close(true);
        }}
      >
        <div class="stack">${body}</div>
      <//>
    `,
  ).then(Boolean);
