import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Message } from "../parts/states.mjs";

/** @type {(props: {of: Api.Problem[]}) => View} */
export const Problems = ({ of }) => html`
  <ul>
    ${of.map(
      ({ skill, path, line, message, still_serving: number }) => html`
        <li>
          <code title=${path}>${skill}/${path.split("/").at(-1)}:${line}</code>
          ${" – "}
          <${Message} text=${message} />
          ${
            number &&
            html`
              ${" "}
              <em>${t("Version {number} is still serving.", { number })}</em>
            `
          }
        </li>
      `,
    )}
  </ul>
`;
