import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { confirmThen } from "../parts/dialog.mjs";
import { Code } from "../parts/display.mjs";

/**
 * Asks a second time before a call that really writes.
 * @type {(skill: Pick<Api.SkillSummary, "side_effect">, call: Api.Execute) => Promise<boolean>}
 */
export const agreesToRun = async (skill, call) =>
  call.mode === "test" ||
  skill.side_effect === "readonly" ||
  confirmThen({
    title: t("Really run {name}?", { name: call.skill_id }),
    body: html`
      <p>${t("This is not a test. What it changes cannot be undone from here.")}</p>
      <${Code} label=${t("Input")} value=${call.params} />
      ${
        call.step &&
        html`
          <${Code} label=${t("Earlier steps")} value=${call.step.earlier} />
        `
      }
    `,
    action: t("Run for real"),
    danger: true,
  });
