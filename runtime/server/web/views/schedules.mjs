import { get, path, postCall, send } from "../lib/api.mjs";
import { moment } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource, useSteady } from "../lib/resource.mjs";
import { go, href } from "../lib/route.mjs";
import { Button } from "../parts/actions.mjs";
import { confirmThen, showDialog } from "../parts/dialog.mjs";
import { Badge, Heading, SkillLink, When, table } from "../parts/display.mjs";
import { Empty, Waiting, loaded } from "../parts/states.mjs";
import { agreesToRun } from "../skills/consent.mjs";
import { NewSchedule } from "./new-schedule.mjs";

/** @type {(schedule: Api.Schedule) => Promise<void>} */
async function runNow({ name, skill, params }) {
  if (!(await agreesToRun({ side_effect: "write" }, { skill_id: skill, params }))) return;
  const envelope = await postCall(path`schedules/${name}/run`);
  go(["executions", envelope.execution_id]);
}

export default function Schedules() {
  /** @type {Resource<Api.Schedule[]>} */
  const schedules = useResource(() => get("schedules"), [], 5);
  const { rows, waiting, catchUp } = useSteady(schedules.data ?? [], (schedule) => schedule.name, []);
  const refresh = () => schedules.reload().then(catchUp);
  const add = () =>
    showDialog(
      t("New schedule"),
      (close) => html`
        <${NewSchedule} close=${close} />
      `,
    ).then(refresh);
  /** @type {(schedule: Api.Schedule) => View} */
  const actions = (schedule) => {
    const { name, paused } = schedule;
    const question = {
      title: t("Remove {name}", { name }),
      body: t("Its past calls stay in the record."),
      action: t("Remove"),
      danger: true,
    };
    return html`
      <span class="row tight links">
        <${Button} onPress=${() => runNow(schedule)}>${t("Run now")}<//>
        <${Button} onPress=${() => send("PATCH", path`schedules/${name}`, { body: { paused: !paused } }).then(refresh)}>
          ${paused ? t("Resume") : t("Pause")}
        <//>
        <${Button} onPress=${() => confirmThen(question, () => send("DELETE", path`schedules/${name}`).then(refresh))}>
          ${t("Remove")}
        <//>
      </span>
    `;
  };
  return html`
    <${Heading} title=${t("Schedules")}><${Button} class="primary" onPress=${add}>${t("New schedule")}<//><//>
    <div class="floating"><${Waiting} waiting=${waiting} catchUp=${catchUp} /></div>
    ${loaded(schedules, () =>
      !rows.length
        ? html`
            <${Empty} title=${t("No schedules yet")}>${t("A schedule calls a skill or a workflow at set times.")}<//>
          `
        : table(t("Schedules"), rows, (schedule) => schedule.name, [
            [
              t("Name"),
              (own) => html`
                <span class="lines">
                  <strong>${own.name}</strong>
                  <small>
                    <${SkillLink} name=${own.skill} />
                    ${" · "}${own.creator}
                  </small>
                </span>
              `,
              "main",
            ],
            [
              t("When"),
              (own) => html`
                <span class="lines">
                  <code>${own.cron}</code>
                  <small>${own.zone}</small>
                </span>
              `,
            ],
            [
              t("Next run"),
              (own) =>
                own.paused
                  ? html`
                      <${Badge} of="paused" />
                    `
                  : html`
                      <${When} at=${own.next_run} />
                    `,
            ],
            [
              t("Last result"),
              (own) =>
                own.last_execution
                  ? html`
                      <a href=${href(["executions", own.last_execution])}>${t("Open its record")}</a>
                    `
                  : "–",
            ],
            [
              t("Missed"),
              (own) =>
                own.last_missed && own.missed
                  ? html`
                      <span class="badge warn" title=${moment(own.last_missed)}>${own.missed}</span>
                    `
                  : "–",
              "figure",
            ],
            [t("Actions"), actions, "end"],
          ]),
    )}
  `;
}
