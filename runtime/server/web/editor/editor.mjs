// The editor's form. Nothing is saved before its review.

import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { go, useLeaveGuard } from "../lib/route.mjs";
import { worded } from "../lib/words.mjs";
import { Form } from "../parts/actions.mjs";
import { Check, Field, Input, JsonInput, NumberInput, Select, WordsInput } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { NAME_PATTERN } from "../skills/actions.mjs";
import { SIDE_EFFECTS } from "../skills/filter.mjs";
import { baseOf, useDraft } from "./draft.mjs";
import { Examples } from "./examples.mjs";
import { Files } from "./files.mjs";
import { HttpForm } from "./http.mjs";
import { Parameters } from "./parameters.mjs";
import { PromptForm } from "./prompt.mjs";
import { review } from "./review.mjs";
import { WorkflowForm } from "./workflow.mjs";

/** @typedef {{draft: import("./draft.mjs").Draft}} Part */

/** @type {Record<string, (part: Part) => View>} */
const FORMS = { http: HttpForm, prompt: PromptForm, workflow: WorkflowForm };

/** @type {(tab: import("../skills/page.mjs").Tab) => View} */
export const Editor = ({ head }) => html`
  <${EditorForm} kind=${head.kind} base=${baseOf(head)} />
`;

/** @type {(part: Part) => View} */
const Basics = ({ draft: { base, bind } }) => html`
  <${Card} title=${t("Basics")}>
    <div class="fields">
      ${
        !base.name &&
        html`
          <${Field} label=${t("Name")} hint=${t("Letters, digits, _ and -. It cannot be changed later.")}>
            <${Input} required pattern=${NAME_PATTERN} ...${bind("name")} />
          <//>
        `
      }
      <${Field} label=${t("Title")} hint=${t("For people, in any language.")}><${Input} ...${bind("title")} /><//>
      <${Field}
        label=${t("Side effect")}
        hint=${t("A skill that writes needs an allow-list, and a dangerous one an approval.")}
      >
        <${Select} none=${t("As usual for its kind")} options=${worded(SIDE_EFFECTS)} ...${bind("side_effect")} />
      <//>
      <${Field} wide label=${t("Description")} hint=${t("When to use it. A model chooses by these words.")}>
        <${Input} required rows=${2} ...${bind("description")} />
      <//>
      <${Field} label=${t("Category")} hint=${t("Use / to nest, as in shop/orders.")}>
        <${Input} ...${bind("category")} />
      <//>
      <${Field} label=${t("Tags")} hint=${t("Separated by commas.")}><${WordsInput} ...${bind("tags")} /><//>
      <${Field} label=${t("Owner")}><${Input} ...${bind("owner")} /><//>
    </div>
  <//>
`;

/** @type {(part: Part) => View} */
const Limits = ({ draft: { bind } }) => html`
  <details class="card">
    <summary>${t("Limits, secrets and test mode")}</summary>
    <div class="fields">
      <${Field} label=${t("Time limit in seconds")}><${NumberInput} placeholder="30" ...${bind("timeout")} /><//>
      <${Field} label=${t("Retries")} hint=${t("Only if running it twice is safe.")}>
        <${NumberInput} placeholder="0" ...${bind("retries")} />
      <//>
      <${Field} label=${t("Calls a minute")}><${NumberInput} ...${bind("rate_limit")} /><//>
      <${Field} label=${t("Calls at once")}><${NumberInput} ...${bind("concurrency")} /><//>
      <${Field} label=${t("Secrets")} hint=${t("Names only. Their values are in the server's .env file.")}>
        <${WordsInput} ...${bind("secrets")} />
      <//>
      <${Field} label=${t("Runs in the background")}><${Check} ...${bind("background")} /><//>
      <${Field} wide label=${t("Mock result, as JSON")}><${JsonInput} ...${bind("mock")} /><//>
      <${Field} wide label=${t("Schema of the result, as JSON")}><${JsonInput} ...${bind("output")} /><//>
    </div>
  </details>
`;

/** @param {{kind: string, base: import("./draft.mjs").Base, files?: Record<string, string>}} props */
export function EditorForm({ kind, base, files }) {
  const draft = useDraft(base, files);
  useLeaveGuard(draft.isChanged);
  const OwnForm = FORMS[kind];
  const save = async () => {
    const saved = await review(draft);
    if (saved)
      go(saved.draft ? ["skills", saved.name, "try"] : ["skills", saved.name], { version: saved.draft && "draft" });
  };
  /** A field that keeps the form from being sent must be in view. @type {(event: Event) => void} */
  const reveal = ({ target }) => /** @type {Element} */ (target).closest("details")?.setAttribute("open", "");
  return html`
    <${Form}
      class="stack editor"
      action=${t("Review and save")}
      onSubmit=${save}
      onInvalidCapture=${reveal}
      beside=${html`
        <small role="status">${draft.isChanged && t("You have unsaved changes.")}</small>
      `}
    >
      <${Basics} draft=${draft} />
      ${
        kind !== "instructions" &&
        html`
          <${Parameters} ...${draft.bind("parameters")} />
        `
      }
      ${
        OwnForm &&
        html`
          <${OwnForm} draft=${draft} />
        `
      }
      ${
        kind === "instructions" &&
        html`
          <${Card} title=${t("Instructions")}>
            <${Input} aria-label=${t("Instructions")} rows=${14} ...${draft.bind("body")} />
          <//>
        `
      }
      <${Files} draft=${draft} isScript=${kind === "script"} />
      <${Examples} ...${draft.bind("examples")} schema=${draft.get("parameters") ?? {}} />
      <${Limits} draft=${draft} />
    <//>
  `;
}
