// Runs a workflow a step at a time. The server keeps no state: each request carries the outcomes so far.

import { useState } from "preact/hooks";
import { execute } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Button } from "../parts/actions.mjs";
import { Field, JsonInput } from "../parts/controls.mjs";
import { Badge, Card, Code } from "../parts/display.mjs";
import { Flow, idOf, stepsOf } from "../parts/flow.mjs";
import { Outcome } from "../parts/outcome.mjs";
import { Empty, Failure } from "../parts/states.mjs";
import { agreesToRun } from "./consent.mjs";

/** @typedef {{step: string, outcome: Api.StepOutcome, next: string | null, result?: Json, mock?: boolean}} Stepped */

/** @param {{skill: Api.SkillDetail, call: Api.Execute}} props */
export function Stepper({ skill, call }) {
  const [{ done, stopped }, setState] = useState(
    /** @type {{done: Stepped[], stopped?: Api.Envelope}} */ ({ done: [] }),
  );
  const steps = stepsOf(skill.header?.workflow);
  const last = done.at(-1);
  const next = last ? last.next : idOf(steps[0] ?? {}, 0);
  const advance = async () => {
    const unfinished = /** @type {HTMLTextAreaElement | null} */ (
      document.querySelector(".with-flow textarea:invalid")
    );
    if (unfinished) return void unfinished.reportValidity();
    const earlier = Object.fromEntries(done.map(({ step, outcome }) => [step, outcome]));
    const one = { ...call, async: false, step: { id: next, earlier } };
    if (!(await agreesToRun(skill, one))) return;
    const envelope = await execute(one);
    const isStep = envelope.status === "success" && envelope.data?.outcome;
    setState(isStep ? { done: [...done, { ...envelope.data, mock: envelope.mock }] } : { done, stopped: envelope });
  };
  const statuses = Object.fromEntries([
    ...done.map(({ step, outcome }) => [step, outcome.status]),
    ...(stopped?.error ? [[next, "error"]] : []),
  ]);
  const beside = html`
    ${
      last &&
      html`
        <${Button} onPress=${() => setState({ done: done.slice(0, -1) })}>${t("Back one step")}<//>
      `
    }
    ${
      (last || stopped) &&
      html`
        <${Button} onPress=${() => setState({ done: [] })}>${t("Start again")}<//>
      `
    }
    ${
      next &&
      html`
        <${Button} key="next" class="primary" onPress=${advance}>${t("Run step {id}", { id: next })}<//>
      `
    }
  `;
  /** @type {(stepped: Stepped, at: number) => View} */
  const shown = (stepped, at) => html`
    <div class="stack" key=${stepped.step}>
      <div class="row tight">
        <strong>${stepped.step}</strong>
        <${Badge} of=${stepped.outcome.status} />
        ${
          stepped.mock &&
          html`
            <${Badge} of="mock" />
          `
        }
      </div>
      ${
        stepped.outcome.error &&
        html`
          <${Failure} error=${stepped.outcome.error} />
        `
      }
      ${
        stepped === last && next
          ? html`
              <${Field}
                label=${t("Output of {id}", { id: stepped.step })}
                hint=${t("Change it to see what the next steps would do.")}
              >
                <${JsonInput}
                  rows=${6}
                  value=${stepped.outcome.output}
                  onValue=${(/** @type {Json} */ output) =>
                    setState({ done: done.with(at, { ...stepped, outcome: { ...stepped.outcome, output } }) })}
                />
              <//>
            `
          : html`
              <${Code} label=${t("Output")} value=${stepped.outcome.output ?? null} />
            `
      }
    </div>
  `;
  return html`
    <${Card} title=${t("Step through")} beside=${beside}>
      <div class="with-flow">
        <${Flow} steps=${steps} statuses=${statuses} next=${next} />
        <div class="stack" aria-live="polite">
          ${
            !last &&
            !stopped &&
            html`
              <${Empty} title=${t("Run one step at a time")}>
                ${t("It uses the input and the mode above, and starts again when they change.")}
              <//>
            `
          }
          ${done.map(shown)}
          ${
            stopped &&
            html`
              <${Outcome} of=${stopped} />
            `
          }
          ${
            !next &&
            html`
              <${Code} label=${t("The workflow's result")} value=${last?.result ?? null} />
            `
          }
        </div>
      </div>
    <//>
  `;
}
