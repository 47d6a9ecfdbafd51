// What a skill is for, what it takes, and how it has been doing.

import { get, path } from "../lib/api.mjs";
import { duration, number } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { asText } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { propertiesOf, resolved, typeOf } from "../lib/schema.mjs";
import { may } from "../lib/session.mjs";
import { word } from "../lib/words.mjs";
import { Health } from "../parts/charts.mjs";
import { Card, Facts, SkillLink, table } from "../parts/display.mjs";
import { Flow, stepsOf } from "../parts/flow.mjs";
import { Empty, loaded } from "../parts/states.mjs";
import { TimeChart } from "../parts/time-chart.mjs";

/** @param {{name: string}} props */
function Trend({ name }) {
  /** @type {Resource<Api.SkillStatistics>} */
  const statistics = useResource(() => get(path`skills/${name}/stats`), [name], 15);
  /** @type {import("../parts/time-chart.mjs").Line[]} */
  const lines = [
    { label: t("Calls"), colour: "--accent", of: (point) => point.calls },
    { label: t("Failures"), colour: "--bad", of: (point) => point.failures },
  ];
  return loaded(
    statistics,
    (own) => html`
      <${Facts}
        tiles
        of=${[
          [
            t("Success rate"),
            html`
              <${Health} of=${own} />
            `,
          ],
          [t("Calls in 24 hours"), number(own.calls)],
          [t("Median time"), duration(own.p50_ms)],
          [t("95% finish within"), duration(own.p95_ms)],
        ]}
      />
      <${Card} title=${t("The last 7 days")}>
        <${TimeChart} series=${{ step: "day", points: own.trend ?? [] }} lines=${lines} format=${number} />
      <//>
    `,
  );
}

/** @param {import("./page.mjs").Tab} tab */
export function Overview({ skill }) {
  const parameters = propertiesOf(skill.parameters).map((own) => ({
    ...own,
    schema: resolved(own.schema, skill.parameters),
  }));
  /** @type {(names?: string[]) => View} */
  const links = (names) =>
    !!names?.length &&
    html`
      <span class="row">
        ${names.map(
          (name) => html`
            <${SkillLink} name=${name} />
          `,
        )}
      </span>
    `;
  return html`
    <div class="columns wide-first">
      <div class="stack">
        <${Card} title=${t("About")}>
          <p class="prose">${skill.description}</p>
          <${Facts}
            of=${[
              [t("Category"), skill.category],
              [t("Tags"), skill.tags.join(", ")],
              [t("Owner"), skill.owner],
              [t("Time limit"), duration(skill.timeout * 1000)],
              [t("Secrets"), skill.secrets?.join(", ")],
              [t("Uses"), links(skill.uses)],
              [t("Used by"), links(skill.used_by)],
            ]}
          />
          ${
            skill.body?.trim() &&
            html`
              <details>
                <summary>${t("Notes")}</summary>
                <p class="prose">${skill.body}</p>
              </details>
            `
          }
        <//>
        ${
          may("edit") &&
          html`
            <${Trend} name=${skill.name} />
          `
        }
        <${Card} title=${t("Parameters")}>
          ${
            !parameters.length
              ? html`
                  <${Empty} title=${t("It declares no parameters.")} />
                `
              : table(t("Parameters"), parameters, ({ name }) => name, [
                  [
                    t("Name"),
                    ({ name, required }) => html`
                      <code>${name}</code>
                      ${" "}${
                        required &&
                        html`
                          <small>${t("required")}</small>
                        `
                      }
                    `,
                  ],
                  [t("Type"), ({ schema }) => schema.enum?.map(asText).join(" | ") ?? word(typeOf(schema) ?? "JSON")],
                  [t("Description"), ({ schema }) => schema.description ?? schema.title, "main"],
                ])
          }
        <//>
      </div>
      <div class="stack">
        ${
          skill.header?.workflow &&
          html`
            <${Card} title=${t("Flow")}><${Flow} steps=${stepsOf(skill.header.workflow)} /><//>
          `
        }
        <${Card} title=${t("Examples")}>
          ${
            !skill.examples.length
              ? html`
                  <${Empty} title=${t("No examples")}>${t("Examples teach the router when to pick this skill.")}<//>
                `
              : html`
                  <ul class="divided">
                    ${skill.examples.map(
                      ({ request, input }, example) => html`
                        <li class="row apart fixed">
                          <span>${request}</span>
                          ${
                            input &&
                            html`
                              <a href=${href(["skills", skill.name, "try"], { example })}>${t("Try it")}</a>
                            `
                          }
                        </li>
                      `,
                    )}
                  </ul>
                `
          }
        <//>
      </div>
    </div>
  `;
}
