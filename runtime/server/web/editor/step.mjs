// One step of a workflow.

import { html } from "../lib/html.mjs";
import { inner, isObject, merged, unlessEmpty } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { propertiesOf, typeOf } from "../lib/schema.mjs";
import { Field, NumberInput, Parsed, Select, Suggesting } from "../parts/controls.mjs";
import { Pairs, ValueInput } from "./rows.mjs";

/**
 * A field for each parameter of the step's skill, and for anything else that it is given.
 * @param {{given: Bound, skill: Api.SkillDetail, suggestions: string[]}} props
 */
function Arguments({ given, skill, suggestions }) {
  const declared = propertiesOf(skill.parameters);
  if (!declared.length)
    return html`
      <${Pairs} label=${t("Parameters")} adding=${t("Add a parameter")} suggestions=${suggestions} ...${given} />
    `;
  const others = Object.keys(given.value ?? {}).filter((name) => !declared.some((own) => own.name === name));
  const map = { value: given.value, onValue: (/** @type {Fields} */ own) => given.onValue(unlessEmpty(own)) };
  return [
    ...declared,
    ...others.map((name) => ({
      name,
      required: false,
      schema: { description: t("The skill has no such parameter.") },
    })),
  ].map(
    ({ name, schema, required }) => html`
      <${Field} key=${name} label=${schema.title ?? name} hint=${schema.description}>
        <${ValueInput}
          required=${required && schema.default === undefined}
          isText=${typeOf(schema) === "string"}
          suggestions=${[...suggestions, ...(schema.enum ?? []).map(String)]}
          ...${inner(map, name)}
        />
      <//>
    `,
  );
}

/**
 * `taken` has the ids of all steps.
 * @param {{step: Bound, number: number, names: string[], taken: string[], skill?: Api.SkillDetail, suggestions: string[],
 *   onRename: Change<string>, onRemove: () => void, onUp: false | (() => void)}} props
 */
export function Step({ step, number, names, taken, skill, suggestions, onRename, onRemove, onUp }) {
  const does = ["value", "return"].find((key) => key in step.value) ?? "skill";
  const deeds = [
    ["skill", t("Call a skill")],
    ["value", t("Name a value")],
    ["return", t("Finish with a result")],
  ];
  /** @type {Change<string>} */
  const setDoes = (wanted) => step.onValue(merged(step.value, { [does]: undefined, with: undefined, [wanted]: "" }));
  const own = {
    value: step.value[does],
    onValue: (/** @type {Json} */ given) => step.onValue({ ...step.value, [does]: given === undefined ? "" : given }),
  };
  /** @type {(id: string) => string} */
  const readId = (id) => {
    if (!/^[\p{L}_][\p{L}\p{N}_]*$/u.test(id)) throw new Error(t("Use letters, digits and _."));
    if (id !== step.value.id && taken.includes(id)) throw new Error(t("This name is used twice."));
    return id;
  };
  const inScope = step.value.for_each ? ["{{ item }}", ...suggestions] : suggestions;
  const given = inner(step, "with");
  return html`
    <fieldset class="step">
      <legend>${t("Step {number}", { number })}</legend>
      <div class="row tight corner">
        ${
          onUp &&
          html`
            <button type="button" class="quiet" onClick=${onUp}>${t("Move up")}</button>
          `
        }
        <button type="button" class="quiet" onClick=${onRemove}>${t("Remove")}</button>
      </div>
      <div class="fields">
        <${Field} label=${t("It does")}><${Select} options=${deeds} value=${does} onValue=${setDoes} /><//>
        ${
          does === "skill"
            ? html`
                <${Field} label=${t("Skill")}><${Suggesting} required class="code" suggestions=${names} ...${own} /><//>
              `
            : html`
                <${Field} label=${t("Value")}><${ValueInput} required suggestions=${inScope} ...${own} /><//>
              `
        }
        ${
          !isObject(given.value ?? {})
            ? html`
                <${Field} label=${t("Parameters")}><${ValueInput} suggestions=${inScope} ...${given} /><//>
              `
            : skill &&
              html`
                <${Arguments} given=${given} skill=${skill} suggestions=${inScope} />
              `
        }
      </div>
      <details open=${["if", "for_each", "on_error"].some((key) => key in step.value) || undefined}>
        <summary>${t("Name, condition, loop and errors")}</summary>
        <div class="fields">
          <${Field} label=${t("Name of the step")}>
            <${Parsed}
              required
              class="code"
              read=${readId}
              write=${String}
              value=${step.value.id}
              onValue=${(/** @type {string} */ id) => id && onRename(id)}
            />
          <//>
          <${Field} label=${t("Only if")}>
            <${ValueInput}
              isText
              placeholder="step1.output.total > 100"
              suggestions=${inScope}
              ...${inner(step, "if")}
            />
          <//>
          <${Field} label=${t("For each item of")}>
            <${ValueInput} suggestions=${suggestions} ...${inner(step, "for_each")} />
          <//>
          <${Field} label=${t("If it fails")}>
            <${Select} none=${t("Stop")} options=${[["continue", t("Go on")]]} ...${inner(step, "on_error")} />
          <//>
          <${Field} label=${t("Retries")}><${NumberInput} ...${inner(step, "retries")} /><//>
        </div>
      </details>
    </fieldset>
  `;
}
