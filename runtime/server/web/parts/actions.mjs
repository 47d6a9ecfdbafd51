// Buttons and forms that wait for the server, and tell how that went.

import { useState } from "preact/hooks";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Failure } from "./states.mjs";

/** @type {(text: string, isError?: boolean) => void} */
export function notify(text, isError) {
  const notice = Object.assign(document.createElement("button"), {
    textContent: text,
    className: isError ? "bad" : "",
  });
  notice.addEventListener("click", () => notice.remove());
  document.getElementById("notices")?.replaceChildren(notice);
  setTimeout(() => notice.remove(), isError ? 20_000 : 4000);
}

/**
 * It ignores a second press while it is busy. It is not disabled, since that would lose the focus.
 * @param {{onPress: () => unknown, children: View} & Attributes} props
 */
export function Button({ onPress, children, ...rest }) {
  const [isBusy, setBusy] = useState(false);
  const press = async () => {
    if (isBusy) return;
    setBusy(true);
    await (async () => onPress())().catch((error) => notify(error.message, true));
    setBusy(false);
  };
  return html`
    <button type="button" ...${rest} aria-busy=${isBusy} onClick=${press}>${children}</button>
  `;
}

/**
 * `beside` stands next to its button.
 * @param {{onSubmit: () => unknown, action: string, danger?: boolean, beside?: View, children: View} & Attributes} props
 */
export function Form({ onSubmit, action, danger, beside, children, ...rest }) {
  const [{ isBusy, error }, setState] = useState(/** @type {{isBusy?: boolean, error?: Error}} */ ({}));
  /** @type {(event: Event) => Promise<void>} */
  const submit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    setState({ isBusy: true });
    setState(
      await (async () => onSubmit())().then(
        () => ({}),
        (error) => ({ error }),
      ),
    );
  };
  return html`
    <form class="stack" ...${rest} onSubmit=${submit}>
      ${children}
      ${
        error &&
        html`
          <${Failure} error=${error} />
        `
      }
      <div class="row actions">
        <button class=${danger ? "danger" : "primary"} aria-busy=${!!isBusy}>${action}</button>
        ${beside}
      </div>
    </form>
  `;
}

/** @param {{text: string}} props */
export function Copy({ text }) {
  const copy = async () => {
    if (!navigator.clipboard)
      throw new Error(t("The browser allows copying only over HTTPS. Select the text instead."));
    await navigator.clipboard.writeText(text);
    notify(t("Copied"));
  };
  return html`
    <${Button} class="quiet" onPress=${copy}>${t("Copy")}<//>
  `;
}
