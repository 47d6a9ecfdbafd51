import { get } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { inner } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { Field, Input, NumberInput, Select } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";

/** @param {import("./editor.mjs").Part} part */
export function PromptForm({ draft }) {
  /** @type {Resource<Api.Project>} */
  const project = useResource(() => get("project"), []);
  const { value, onValue } = draft.bind("prompt");
  const prompt = { value: typeof value === "string" ? { template: value } : value, onValue };
  const template = prompt.value?.template === undefined ? draft.bind("body") : inner(prompt, "template");
  const models = project.data?.models.map((alias) => [alias, alias]) ?? [];
  return html`
    <${Card} title=${t("Prompt")}>
      <div class="fields">
        <${Field} wide label=${t("Template")} hint=${t("Write {{ name }} where a parameter goes.")}>
          <${Input} required rows=${8} ...${template} />
        <//>
        <${Field} wide label=${t("System message")}><${Input} rows=${2} ...${inner(prompt, "system")} /><//>
        <${Field} label=${t("Model")}>
          <${Select} none=${t("The default model")} options=${models} ...${inner(prompt, "model")} />
        <//>
        <${Field} label=${t("Temperature")}><${NumberInput} ...${inner(prompt, "temperature")} /><//>
        <${Field} label=${t("Longest reply, in tokens")}><${NumberInput} ...${inner(prompt, "max_tokens")} /><//>
      </div>
    <//>
  `;
}
