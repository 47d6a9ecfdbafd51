import { useState } from "preact/hooks";
import { allSkills, get, path, post } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { inner } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { blankOf } from "../lib/schema.mjs";
import { may } from "../lib/session.mjs";
import { Form } from "../parts/actions.mjs";
import { Check, Field, Input, Select, Suggesting } from "../parts/controls.mjs";
import { Cancel } from "../parts/dialog.mjs";
import { SchemaForm } from "../parts/schema-form.mjs";
import { loaded } from "../parts/states.mjs";

/** @type {[string, string, (hour: number, minute: number) => string][]} */
const RHYTHMS = [
  ["day", t("Every day"), (hour, minute) => `${minute} ${hour} * * *`],
  ["weekday", t("Monday to Friday"), (hour, minute) => `${minute} ${hour} * * MON-FRI`],
  ["week", t("Every Monday"), (hour, minute) => `${minute} ${hour} * * MON`],
  ["month", t("On the first of each month"), (hour, minute) => `${minute} ${hour} 1 * *`],
  ["hour", t("Every hour"), () => "0 * * * *"],
];

/** @param {{close: () => void}} props */
export function NewSchedule({ close }) {
  const [value, onValue] = useState(
    /** @type {Fields} */ ({ rhythm: "day", time: "09:00", zone: Intl.DateTimeFormat().resolvedOptions().timeZone }),
  );
  const bind = (/** @type {string} */ key) => inner({ value, onValue }, key);
  const { rhythm, time = "", skill, cron, params: typed, ...rest } = value;
  const skills = useResource(allSkills, []);
  /** @type {Resource<Api.SkillDetail | null>} */
  const chosen = useResource(
    async () => (skill ? get(path`skills/${skill}`, { version: may("edit") ? "serving" : undefined }) : null),
    [skill],
  );
  const params = typed ?? blankOf(chosen.data?.parameters ?? {});
  const add = async () => {
    const [hour, minute] = time.split(":").map(Number);
    await post("schedules", {
      ...rest,
      skill,
      params,
      cron: RHYTHMS.find(([key]) => key === rhythm)?.[2](hour, minute) ?? cron,
    });
    close();
  };
  return loaded(
    skills,
    (all) => html`
      <${Form}
        action=${t("Add the schedule")}
        onSubmit=${add}
        beside=${html`
          <${Cancel} close=${close} />
        `}
      >
        <${Field} label=${t("Skill")} hint=${t("It really runs each time, with your rights.")}>
          <${Select}
            required
            none=""
            options=${all.filter((own) => own.draft !== own.version).map(({ name }) => [name, name])}
            value=${skill}
            onValue=${(/** @type {string} */ name) => onValue({ ...value, skill: name, params: undefined })}
          />
        <//>
        ${loaded(
          chosen,
          (own) =>
            own &&
            html`
              <${SchemaForm} schema=${own.parameters} value=${params} onValue=${bind("params").onValue} />
            `,
        )}
        <div class="fields">
          <${Field} label=${t("When")}>
            <${Select} options=${[...RHYTHMS, ["cron", t("By a cron pattern")]]} ...${bind("rhythm")} />
          <//>
          ${
            rhythm === "cron"
              ? html`
                  <${Field} label=${t("Pattern")}>
                    <${Input} required class="code" placeholder="30 9 * * MON-FRI" ...${bind("cron")} />
                  <//>
                `
              : rhythm !== "hour" &&
                html`
                  <${Field} label=${t("Time")}><${Input} required type="time" ...${bind("time")} /><//>
                `
          }
          <${Field} label=${t("Time zone")}>
            <${Suggesting} required suggestions=${Intl.supportedValuesOf("timeZone")} ...${bind("zone")} />
          <//>
          <${Field} label=${t("Name")}><${Input} placeholder=${skill} ...${bind("name")} /><//>
        </div>
        <${Check} label=${t("Make up for missed runs with one run")} ...${bind("catch_up")} />
      <//>
    `,
  );
}
