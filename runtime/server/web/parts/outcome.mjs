// What came of a call.

import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Badge, Code } from "./display.mjs";
import { Failure } from "./states.mjs";

/** @typedef {Pick<Api.Envelope, "status" | "data" | "error" | "mock" | "truncated"> & {queued?: boolean, mode?: Api.Mode}} Ended */

/** @type {(props: {of: Ended}) => View} */
export const Statuses = ({ of }) => html`
  <span class="row tight">
    <${Badge} of=${of.queued && of.status === "running" ? "queued" : of.status} />
    ${
      of.mock
        ? html`
            <${Badge} of="mock" />
          `
        : of.mode === "test" &&
          html`
            <${Badge} of="test" />
          `
    }
  </span>
`;

/** @type {(call: Ended) => boolean} */
export const isUnderWay = ({ status }) => status === "running" || status === "awaiting_approval";

/** @type {(props: {of: Ended}) => View} */
export const Outcome = ({ of }) => html`
  ${
    of.mock &&
    html`
      <div class="callout warn">
        <strong>${t("This is a mock")}</strong>
        <p>${t("The skill, or a step of it, did not really run. Nothing was changed.")}</p>
      </div>
    `
  }
  ${
    of.status === "awaiting_approval" &&
    html`
      <div class="callout warn">
        <strong>${t("Awaiting approval")}</strong>
        <p>${t("It runs once an admin other than its caller approves it.")}</p>
      </div>
    `
  }
  ${
    of.error &&
    html`
      <${Failure} error=${of.error} />
    `
  }
  ${
    of.status === "success" &&
    html`
      <${Code} label=${of.truncated ? t("Output, cut short") : t("Output")} value=${of.data ?? null} />
    `
  }
`;
