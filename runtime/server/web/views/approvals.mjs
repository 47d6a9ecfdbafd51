// What waits for an admin: dangerous calls, and drafts.

import { allSkills, get, path, post } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource, useSteady } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { Button } from "../parts/actions.mjs";
import { confirmThen } from "../parts/dialog.mjs";
import { Card, Code, Heading, When } from "../parts/display.mjs";
import { Empty, Waiting, loaded } from "../parts/states.mjs";

/** @param {{call: Api.Execution, onDecided: () => unknown}} props */
export function Decision({ call: { execution_id: id, skill, caller }, onDecided }) {
  const approve = async () => {
    // A list shortens long values, and an approval must be of all of them.
    const { input } = await get(path`executions/${id}`);
    const body = html`
      <p>${t("Asked for by {caller}", { caller })}</p>
      <${Code} label=${t("Input")} value=${input} whole />
    `;
    const question = {
      title: t("Really run {name}?", { name: skill }),
      body,
      action: t("Approve and run"),
      danger: true,
    };
    if (await confirmThen(question, () => post(path`executions/${id}/approve`))) await onDecided();
  };
  return html`
    <${Button} onPress=${() => post(path`executions/${id}/deny`).then(onDecided)}>${t("Deny")}<//>
    <${Button} class="primary" onPress=${approve}>${t("Approve")}<//>
  `;
}

/** @param {{calls: Api.Execution[], reload: () => Promise<void>}} props */
function Calls({ calls, reload }) {
  const { rows, waiting, catchUp } = useSteady(calls, (call) => call.execution_id, []);
  if (!rows.length)
    return html`
      <${Empty} title=${t("No call is waiting")}>
        ${t("A call of a dangerous skill waits here until an admin approves it.")}
      <//>
    `;
  return html`
    <div class="floating"><${Waiting} waiting=${waiting} catchUp=${catchUp} /></div>
    <ul class="divided">
      ${rows.map(
        (call) => html`
          <li key=${call.execution_id} class="stack">
            <div class="row apart">
              <span>
                <a class="name" href=${href(["executions", call.execution_id])}>${call.skill}</a>
                <small>
                  ${" "}${t("Asked for by {caller}", { caller: call.caller })}${" · "}
                  <${When} at=${call.started_at} />
                </small>
              </span>
              <span class="row decision">
                ${
                  calls.includes(call)
                    ? html`
                        <${Decision} call=${call} onDecided=${reload} />
                      `
                    : html`
                        <small>${t("No longer waiting")}</small>
                      `
                }
              </span>
            </div>
            <${Code} label=${t("Input")} value=${call.input} />
          </li>
        `,
      )}
    </ul>
  `;
}

export default function Approvals() {
  /** @type {Resource<Api.ExecutionPage>} */
  const waiting = useResource(() => get("executions", { status: "awaiting_approval", limit: 200 }), [], 3);
  const drafts = useResource(
    async () => (await Promise.all(["draft", "tested"].map((status) => allSkills({ status })))).flat(),
    [],
    20,
  );
  return html`
    <${Heading} title=${t("Approvals")} />
    <${Card} title=${t("Calls")}>
      ${loaded(
        waiting,
        (page) => html`
          <${Calls} calls=${page.items} reload=${waiting.reload} />
        `,
      )}
    <//>
    <${Card} title=${t("Drafts")}>
      ${loaded(drafts, (skills) =>
        !skills.length
          ? html`
              <${Empty} title=${t("No draft is open")} />
            `
          : html`
              <ul class="divided">
                ${skills.map(
                  ({ name, draft }) => html`
                    <li key=${name} class="row apart">
                      <span>
                        <strong>${name}</strong>
                        ${" "}
                        <small>${t("Version {number}", { number: draft ?? "" })}</small>
                      </span>
                      <a href=${href(["skills", name, "versions"])}>${t("Review")}</a>
                    </li>
                  `,
                )}
              </ul>
            `,
      )}
    <//>
  `;
}
