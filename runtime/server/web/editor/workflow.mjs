// The workflow builder: its steps, beside a picture of them.

import { allSkills, get, path } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { asText, inner, isObject, merged, parse } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { Field } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { Flow, idOf, mentionOf, stepsOf } from "../parts/flow.mjs";
import { loaded } from "../parts/states.mjs";
import { Pairs, ValueInput } from "./rows.mjs";
import { Step } from "./step.mjs";

/** @type {(reference: string) => Promise<[string, Api.SkillDetail]>} */
async function described(reference) {
  const [name, version = "serving"] = reference.split("@");
  return [reference, await get(path`skills/${name}`, { version })];
}

/** @param {import("./editor.mjs").Part} part */
export function WorkflowForm({ draft }) {
  const { value, onValue } = draft.bind("workflow");
  // Steps are named by their place unless they have an id, and must keep their names when they move.
  /** @type {Fields[]} */
  const steps = stepsOf(value).map((step, at) => ({ id: idOf(step, at), ...step }));
  const workflow = { value: merged(isObject(value) ? value : {}, { steps }), onValue };
  const setSteps = inner(workflow, "steps").onValue;
  const all = useResource(allSkills, []);
  const names =
    all.data
      ?.filter((skill) => skill.draft !== skill.version && skill.name !== draft.base.name)
      .map((skill) => skill.name) ?? [];
  const used = [...new Set(stepsOf(value).map((step) => step.skill))].filter((skill) =>
    names.includes(skill?.split("@")[0]),
  );
  const details = useResource(async () => new Map(await Promise.all(used.map(described))), [used.join()]);
  /** @type {(step: Fields) => string[]} */
  const outputsOf = (step) => {
    const fields = step.for_each ? {} : details.data?.get(step.skill)?.output?.properties;
    return [`${step.id}.output`, ...Object.keys(fields ?? {}).map((field) => `${step.id}.output.${field}`)];
  };
  /** @type {(before: number) => string[]} */
  const known = (before) =>
    [...Object.keys(draft.get("parameters")?.properties ?? {}), ...steps.slice(0, before).flatMap(outputsOf)].map(
      (name) => `{{ ${name} }}`,
    );
  /** @type {(at: number, id: string) => void} */
  const rename = (at, id) => {
    const renamed = parse(asText(workflow.value).replace(mentionOf(steps[at].id), () => id));
    onValue({ ...renamed, steps: renamed.steps.with(at, { ...renamed.steps[at], id }) });
  };
  const add = () => {
    let number = steps.length + 1;
    while (steps.some((step) => step.id === `step${number}`)) number += 1;
    setSteps([...steps, { id: `step${number}`, skill: "" }]);
  };
  const output = inner(workflow, "output");
  const debug =
    draft.isChanged || !draft.base.name
      ? html`
          <small>${t("Save it as a draft to step through it.")}</small>
        `
      : html`
          <a href=${href(["skills", draft.base.name, "try"], { version: "draft" })}>${t("Step through")}</a>
        `;
  return html`
    <${Card} title=${t("Steps")} beside=${debug}>
      ${loaded(
        all,
        () => html`
          <div class="with-flow">
            <${Flow} steps=${steps} />
            <div class="stack">
              ${steps.map(
                (step, at) => html`
                  <${Step}
                    number=${at + 1}
                    names=${names}
                    suggestions=${known(at)}
                    step=${{ value: step, onValue: (/** @type {Fields} */ own) => setSteps(steps.with(at, own)) }}
                    skill=${details.data?.get(stepsOf(value)[at].skill)}
                    taken=${steps.map((other) => other.id)}
                    onRename=${(/** @type {string} */ id) => rename(at, id)}
                    onRemove=${() => setSteps(steps.toSpliced(at, 1))}
                    onUp=${at > 0 && (() => setSteps(steps.toSpliced(at - 1, 2, step, steps[at - 1])))}
                  />
                `,
              )}
              <div><button type="button" onClick=${add}>${t("Add a step")}</button></div>
              ${
                isObject(output.value ?? {})
                  ? html`
                      <${Pairs}
                        label=${t("Result, if not that of the last step")}
                        adding=${t("Add to the result")}
                        suggestions=${known(steps.length)}
                        ...${output}
                      />
                    `
                  : html`
                      <${Field} label=${t("Result")}>
                        <${ValueInput} suggestions=${known(steps.length)} ...${output} />
                      <//>
                    `
              }
            </div>
          </div>
        `,
      )}
    <//>
  `;
}
