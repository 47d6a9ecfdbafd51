// One call's whole record.

import { useState } from "preact/hooks";
import { execute, get, path, post } from "../lib/api.mjs";
import { duration, moment, number } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { go, href } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { word } from "../lib/words.mjs";
import { Button } from "../parts/actions.mjs";
import { Card, Code, Facts, Heading, SkillLink } from "../parts/display.mjs";
import { Outcome, Statuses, isUnderWay } from "../parts/outcome.mjs";
import { Message, loaded } from "../parts/states.mjs";
import { agreesToRun } from "../skills/consent.mjs";
import { Decision } from "./approvals.mjs";
import { Waterfall } from "./waterfall.mjs";

/**
 * The deepest call that failed below this one. A workflow stops at its last failure.
 * @type {(children?: Api.CallNode[]) => Api.CallNode | undefined}
 */
function causeAmong(children = []) {
  const failed = children.findLast((child) => child.error && child.status !== "cancelled");
  return (failed?.error?.code === "step_failed" && causeAmong(failed.children)) || failed;
}

/**
 * In the same mode, with the version that serves now; a draft's try goes to the draft.
 * @type {(record: Api.Traced) => Promise<void>}
 */
async function runAgain({ skill: name, input, mode, version }) {
  /** @type {Api.SkillDetail} */
  const head = await get(path`skills/${name}`);
  const isOfDraft = head.draft === version;
  const skill =
    head.serving && head.draft && !isOfDraft ? await get(path`skills/${name}`, { version: "serving" }) : head;
  const call = { skill_id: name, params: input, mode, version: isOfDraft ? version : undefined };
  if (await agreesToRun(skill, call)) go(["executions", (await execute({ ...call, async: true })).execution_id]);
}

/** @param {import("../lib/route.mjs").Route} route */
export default function Execution({ parts: [, id] }) {
  const [hasEnded, setEnded] = useState(false);
  /** @type {Resource<Api.Traced>} */
  const resource = useResource(
    async () => {
      const record = await get(path`executions/${id}`);
      setEnded(!isUnderWay(record));
      return record;
    },
    [id],
    hasEnded ? undefined : 1,
  );
  return loaded(resource, (call) => {
    const cause = call.error && causeAmong(call.children);
    const about = html`
      <span class="row tight">
        <${Statuses} of=${call} />
        ${moment(call.started_at)}
      </span>
    `;
    return html`
      <${Heading} title=${call.skill} about=${about} up=${["#/executions", t("Executions")]}>
        ${
          call.status === "awaiting_approval" &&
          may("admin") &&
          html`
            <${Decision} call=${call} onDecided=${resource.reload} />
          `
        }
        ${
          isUnderWay(call)
            ? html`
                <${Button} onPress=${() => post(path`executions/${id}/cancel`).then(resource.reload)}>
                  ${t("Cancel the call")}
                <//>
              `
            : html`
                <a class="button" href=${href(["skills", call.skill, "try"], { from: id })}>${t("Change the input")}</a>
                <${Button} class="primary" onPress=${() => runAgain(call)}>${t("Run it again")}<//>
              `
        }
      <//>
      ${
        cause &&
        html`
          <div class="callout bad">
            <strong>${t("The cause is in {skill}", { skill: cause.skill })}</strong>
            <p><${Message} text=${cause.error?.message} /></p>
            <a href=${href(["executions", cause.execution_id])}>${t("Open that call")}</a>
          </div>
        `
      }
      ${
        !!call.children?.length &&
        html`
          <${Card} title=${t("Steps")}><${Waterfall} root=${call} /><//>
        `
      }
      <div class="columns wide-first">
        <${Card} title=${t("Input and result")}>
          <${Code} label=${t("Input")} value=${call.input} />
          <${Outcome} of=${call} />
          ${
            call.traceback &&
            html`
              <${Code} label=${t("Traceback")} value=${call.traceback} />
            `
          }
          ${
            call.printed &&
            html`
              <${Code} label=${t("Printed")} value=${call.printed} />
            `
          }
        <//>
        <${Card} title=${t("Details")}>
          <${Facts}
            of=${[
              [
                t("Skill"),
                html`
                  <${SkillLink} name=${call.skill} />
                `,
              ],
              [
                t("Version"),
                call.version &&
                  html`
                    <a href=${href(["skills", call.skill, "versions"])}>${call.version}</a>
                  `,
              ],
              [
                t("Step of"),
                call.parent &&
                  html`
                    <a href=${href(["executions", call.parent])}>${t("Open that call")}</a>
                  `,
              ],
              [t("Caller"), call.caller],
              [t("Agent"), call.agent],
              [t("User"), call.user],
              [
                t("Conversation"),
                call.conversation &&
                  html`
                    <a href=${href(["executions"], { conversation: call.conversation })}>${call.conversation}</a>
                  `,
              ],
              [t("Approved by"), call.approved_by],
              [t("Mode"), word(call.mode)],
              [t("Took"), !isUnderWay(call) && duration(call.duration_ms)],
              [t("Attempts"), call.attempts > 1 && call.attempts],
              [t("Model"), call.model],
              [t("Tokens"), call.usage && number(call.usage.input_tokens + call.usage.output_tokens)],
              [t("Cost"), call.usage?.cost != null && number(call.usage.cost)],
              ["request_id", call.request_id],
              ["traceparent", call.traceparent],
              [t("Record id"), call.execution_id],
            ]}
          />
        <//>
      </div>
    `;
  });
}
