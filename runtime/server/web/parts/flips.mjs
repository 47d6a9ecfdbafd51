import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { table } from "./display.mjs";

/** @type {(skills: string[]) => string} */
const names = (skills) => skills.join(", ") || t("no skill");

/**
 * Eval cases, with where each should go and where it goes.
 * @type {(props: {title: string, cases: Api.Flip[], tone: string}) => View}
 */
export const Flips = ({ title, cases, tone }) =>
  cases.length > 0 &&
  html`
    <h3 class=${tone}>${title}${" ("}${cases.length})</h3>
    ${table(title, cases, () => undefined, [
      [t("Request"), (flip) => flip.prompt, "main"],
      [t("Should go to"), (flip) => names(flip.expect)],
      [
        t("Goes to"),
        (flip) => html`
          <span title=${flip.now}>${names(flip.chosen)}</span>
        `,
      ],
    ])}
  `;
