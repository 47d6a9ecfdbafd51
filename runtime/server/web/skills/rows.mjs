// One page of skills, as a table or as cards, with how each is doing.

import { get } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { word } from "../lib/words.mjs";
import { Button } from "../parts/actions.mjs";
import { Health, Sparkline } from "../parts/charts.mjs";
import { Badge, When, table, toneOf } from "../parts/display.mjs";
import { Failure, Message } from "../parts/states.mjs";
import { EnableSwitch, duplicate, remove, restore } from "./actions.mjs";

/** @typedef {(skill: Api.SkillSummary) => View} Cell */

/** @type {Cell} */
const about = ({ name, title, description, status, not_ready_reason: reason }) => html`
  ${
    status === "archived"
      ? html`
          <strong>${name}</strong>
        `
      : html`
          <a class="name" href=${href(["skills", name])}>${title ?? name}</a>
        `
  }
  ${
    title &&
    html`
      ${" "}
      <small><code>${name}</code></small>
    `
  }
  <small class="clamp" title=${description}>${description}</small>
  ${
    reason &&
    html`
      <small class="warn clamp" title=${reason}><${Message} text=${reason} /></small>
    `
  }
`;

/** @type {Cell} */
const nature = (skill) => html`
  <span class="lines">
    <span>${word(skill.kind)}</span>
    <small class=${toneOf(skill.side_effect)}>${word(skill.side_effect)}</small>
  </span>
`;

/** @param {{skills: Api.SkillSummary[], asCards: boolean, onChanged: () => unknown, onRemoved: () => unknown}} props */
export function Rows({ skills, asCards, onChanged, onRemoved }) {
  const names = skills.map((skill) => skill.name).join(",");
  /** @type {Resource<Api.Standing[]>} */
  const standings = useResource(async () => (may("edit") ? get("stats/skills", { names }) : []), [names], 5);
  const standingOf = (/** @type {Api.SkillSummary} */ { name }) =>
    standings.data?.find((standing) => standing.skill === name);
  /** @type {Cell} */
  const status = (skill) => html`
    <span class="row tight fixed">
      <${EnableSwitch} skill=${skill} onChanged=${onChanged} />
      <span class="lines">
        <${Badge} of=${skill.ready || skill.status !== "active" ? skill.status : "not_ready"} />
        ${
          skill.draft !== null &&
          skill.draft !== skill.version &&
          html`
            <${Badge} of="draft" />
          `
        }
      </span>
    </span>
  `;
  /** @type {Cell} */
  const health = (skill) => html`
    <span class="lines vitals">
      ${
        standings.data &&
        html`
          <${Health} of=${standingOf(skill)} />
          <${Sparkline} points=${standingOf(skill)?.trend} />
        `
      }
    </span>
  `;
  /** @type {Cell} */
  const last = (skill) => {
    const result = standingOf(skill)?.last;
    return result
      ? html`
          <a class="lines plain" href=${href(["executions", result.execution_id])}>
            <span class=${toneOf(result.status)}>${word(result.status)}</span>
            <small><${When} at=${result.at} /></small>
          </a>
        `
      : html`
          <small>–</small>
        `;
  };
  /** @type {Cell} */
  const actions = ({ name, kind, status }) => html`
    <span class="row tight links" role="group" aria-label=${name}>
      ${
        status === "archived"
          ? may("admin") &&
            html`
              <${Button} onPress=${() => restore(name)}>${t("Restore")}<//>
            `
          : html`
              <a href=${href(["skills", name, "try"])}>${t("Run")}</a>
              ${
                may("edit") &&
                kind !== "native" &&
                html`
                  <a href=${href(["skills", name, "edit"])}>${t("Edit")}</a>
                  <${Button} onPress=${() => duplicate(name)}>${t("Duplicate")}<//>
                  ${
                    may("admin") &&
                    html`
                      <${Button} onPress=${async () => (await remove(name)) && onRemoved()}>${t("Delete")}<//>
                    `
                  }
                `
              }
            `
      }
    </span>
  `;
  const failure =
    standings.error &&
    html`
      <${Failure} error=${standings.error} />
    `;
  if (asCards) {
    return html`
      ${failure}
      <ul class="cards">
        ${skills.map(
          (skill) => html`
            <li class="card" key=${skill.name}>
              <div>${about(skill)}</div>
              <div class="row apart">${nature(skill)}${may("edit") && [health(skill), last(skill)]}</div>
              <div class="row apart">${status(skill)}${actions(skill)}</div>
            </li>
          `,
        )}
      </ul>
    `;
  }
  return [
    failure,
    table(t("Skills"), skills, (skill) => skill.name, [
      [t("Skill"), about, "main"],
      [t("Kind"), nature],
      [t("Status"), status],
      may("edit") && [t("Health"), health],
      may("edit") && [t("Last result"), last],
      [t("Actions"), actions, "end"],
    ]),
  ];
}
