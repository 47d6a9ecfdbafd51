// A heat map of what one parameter is called with.

import { useState } from "preact/hooks";
import { get, path } from "../lib/api.mjs";
import { period } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { asText } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { setQuery } from "../lib/route.mjs";
import { HeatMap } from "../parts/charts.mjs";
import { Select } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { Empty, loaded } from "../parts/states.mjs";

const ROWS = 8;

/**
 * `skills` are the busiest first.
 * @param {{skills: string[], query: import("../lib/route.mjs").Route["query"], hours: string}} props
 */
export function Values({ skills, query, hours }) {
  const [busiest] = useState(skills[0]);
  const skill = query.skill ?? busiest;
  /** @type {Resource<{names: string[], common?: Api.CommonValues}>} */
  const resource = useResource(
    async () => {
      const names = Object.keys((await get(path`skills/${skill}`)).parameters.properties ?? {});
      const name = query.parameter ?? names[0];
      return { names, common: name && (await get(path`skills/${skill}/stats/values/${name}`, { hours })) };
    },
    [skill, query.parameter, hours],
    30,
  );
  const names = resource.data?.names ?? [];
  const beside = html`
    <${Select}
      aria-label=${t("Skill")}
      options=${skills.toSorted().map((name) => [name, name])}
      value=${skill}
      onValue=${(/** @type {string} */ chosen) => setQuery({ skill: chosen, parameter: undefined })}
    />
    ${
      names.length > 0 &&
      html`
        <${Select}
          aria-label=${t("Parameter")}
          options=${names.map((name) => [name, name])}
          value=${query.parameter ?? names[0]}
          onValue=${(/** @type {string} */ parameter) => setQuery({ skill, parameter })}
        />
      `
    }
  `;
  return html`
    <${Card} title=${t("Values of a parameter")} beside=${beside}>
      ${loaded(resource, ({ common }) =>
        !common?.values?.length
          ? html`
              <${Empty} title=${t("No values in this period")}>${t("Only numbers and short texts are counted.")}<//>
            `
          : html`
              <${HeatMap}
                label=${t("Values of a parameter")}
                columns=${common.starts.map((start) => period(start, common.step))}
                rows=${common.values.slice(0, ROWS).map(({ value, counts }) => ({ label: asText(value), counts }))}
              />
              <small>
                ${t("The strongest shade is {count} calls.", { count: Math.max(...common.values.slice(0, ROWS).flatMap((own) => own.counts)) })}
              </small>
            `,
      )}
    <//>
  `;
}
