// How the skills are doing. With `?wall=1` it fills a screen.

import { get } from "../lib/api.mjs";
import { duration, number, percent } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href, setQuery } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Bars, Health } from "../parts/charts.mjs";
import { Choice } from "../parts/controls.mjs";
import { Card, Facts, Heading, SkillLink } from "../parts/display.mjs";
import { Empty, loaded } from "../parts/states.mjs";
import { TimeChart } from "../parts/time-chart.mjs";
import { Values } from "./values.mjs";

/** @typedef {import("../parts/time-chart.mjs").Line} Line */

const LISTED = 6;
const RANGES = [
  ["1", t("1 hour")],
  ["24", t("24 hours")],
  ["168", t("7 days")],
  ["720", t("30 days")],
];
/** @type {Line[]} */
const SUCCESS = [{ label: t("Success rate"), colour: "--good", of: (point) => point.success_rate }];
/** @type {Line[]} */
const LATENCY = [
  { label: "p50", colour: "--accent", of: (point) => point.p50_ms },
  { label: "p95", colour: "--warn", of: (point) => point.p95_ms },
];

const noCalls = html`
  <${Empty} title=${t("No calls in this period")} />
`;

/** @param {{skills: Api.Standing[]}} props */
function Shares({ skills }) {
  const called = skills.filter((own) => own.calls);
  const rest = called.slice(LISTED - 1).reduce((sum, own) => sum + own.share, 0);
  const rows = called.slice(0, LISTED - 1).map(({ skill, share }) => ({
    label: html`
      <${SkillLink} name=${skill} />
    `,
    length: share,
    text: percent(share),
  }));
  return called.length
    ? html`
        <${Bars}
          rows=${rest ? [...rows, { label: t("All others"), length: rest, text: percent(rest), tone: "muted" }] : rows}
        />
      `
    : noCalls;
}

/** @param {{skills: Api.Standing[]}} props */
function LeastHealthy({ skills }) {
  const worst = skills
    .filter((own) => own.health)
    .toSorted((a, b) => (a.health?.score ?? 0) - (b.health?.score ?? 0))
    .slice(0, LISTED);
  return !worst.length
    ? noCalls
    : html`
        <ul class="bars">
          ${worst.map(
            (own) => html`
              <li>
                <span class="cut"><${SkillLink} name=${own.skill} /></span>
                <${Health} of=${own} />
                <span class="figure">
                  ${
                    own.failures > 0 &&
                    html`
                      <a href=${href(["executions"], { skill: own.skill, status: "error" })}>
                        ${t("{count} failed", { count: number(own.failures) })}
                      </a>
                    `
                  }
                </span>
              </li>
            `,
          )}
        </ul>
      `;
}

/** @param {{agents: Api.Spent[]}} props */
function Spending({ agents }) {
  const tokensOf = (/** @type {Api.Spent} */ spent) => spent.input_tokens + spent.output_tokens;
  return !agents.length
    ? html`
        <${Empty} title=${t("No model was used in this period")} />
      `
    : html`
        <${Bars}
          rows=${agents.slice(0, LISTED).map((spent) => ({
            label: spent.name ?? t("No agent"),
            length: tokensOf(spent) / (tokensOf(agents[0]) || 1),
            text: html`
              ${number(tokensOf(spent))}${
                spent.cost != null &&
                html`
                  <small>${" · "}${number(spent.cost)}</small>
                `
              }
            `,
          }))}
        />
      `;
}

/** @param {import("../lib/route.mjs").Route} route */
export default function Dashboard({ query }) {
  const hours = query.hours ?? "24";
  /** @type {Resource<[Api.Overview, Api.Series, Api.Spending]>} */
  const figures = useResource(
    () =>
      Promise.all([
        get("stats", { hours }),
        get("stats/series", { hours, step: hours === "168" ? "hour" : undefined }),
        get("stats/usage", { hours }),
      ]),
    [hours],
    10,
  );
  return html`
    <${Heading} title=${t("Dashboard")}>
      <${Choice}
        label=${t("Period")}
        options=${RANGES}
        value=${hours}
        onValue=${(/** @type {string} */ chosen) => setQuery({ hours: chosen })}
      />
      <button class="desktop" onClick=${() => setQuery({ wall: query.wall ? undefined : 1 })}>
        ${query.wall ? t("Leave the wall screen") : t("Wall screen")}
      </button>
    <//>
    ${loaded(
      figures,
      ([all, series, { total, agents }]) => html`
        <${Facts}
          tiles
          of=${[
            [t("Calls"), number(all.calls)],
            [t("Success rate"), percent(all.success_rate)],
            [t("Median time"), duration(all.p50_ms)],
            [t("95% finish within"), duration(all.p95_ms)],
            [t("Tokens"), number(total.input_tokens + total.output_tokens)],
            [t("Cost"), number(total.cost)],
          ]}
        />
        <div class="columns even">
          <${Card} title=${t("Success rate")}>
            <${TimeChart} series=${series} lines=${SUCCESS} format=${percent} isShare />
          <//>
          <${Card} title=${t("Latency")}><${TimeChart} series=${series} lines=${LATENCY} format=${duration} /><//>
        </div>
        <div class="columns even three">
          <${Card} title=${t("Share of calls")}><${Shares} skills=${all.skills} /><//>
          <${Card} title=${t("Least healthy")}><${LeastHealthy} skills=${all.skills} /><//>
          <${Card} title=${t("Tokens and cost by agent")}><${Spending} agents=${agents} /><//>
        </div>
        ${
          may("admin") &&
          all.skills.length > 0 &&
          html`
            <${Values} skills=${all.skills.map((own) => own.skill)} query=${query} hours=${hours} />
          `
        }
      `,
    )}
  `;
}
