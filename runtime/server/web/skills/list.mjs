// What skills there are. All are fetched, so that searching needs no request; a page of them is drawn.

import { useMemo } from "preact/hooks";
import { allSkills, get } from "../lib/api.mjs";
import { number } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource, useSteady } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Heading } from "../parts/display.mjs";
import { Empty, Waiting, loaded } from "../parts/states.mjs";
import { Toolbar, filtered, sorted } from "./filter.mjs";
import { Problems } from "./problems.mjs";
import { Rows } from "./rows.mjs";
import { Tree } from "./tree.mjs";

const PAGE = 40;

/** @param {import("../lib/route.mjs").Route} route */
export default function SkillList({ query }) {
  const status = query.status === "archived" ? query.status : undefined;
  const skills = useResource(() => allSkills({ status }), [status], 20);
  /** @type {Resource<Api.Problem[]>} */
  const problems = useResource(async () => (may("edit") ? get("problems") : []), [], 20);
  const errors = problems.data?.filter((problem) => problem.severity === "error") ?? [];
  return html`
    <${Heading} title=${t("Skills")}>
      ${
        may("edit") &&
        html`
          <a class="button primary" href="#/new">${t("New skill")}</a>
        `
      }
    <//>
    ${
      errors.length > 0 &&
      html`
        <details class="callout bad" open=${errors.length <= 3}>
          <summary>
            ${t("Skills that failed to load: {count}", { count: new Set(errors.map((error) => error.skill)).size })}
          </summary>
          <${Problems} of=${errors} />
        </details>
      `
    }
    <${Toolbar} wanted=${query} />
    ${loaded(
      skills,
      (all) => html`
        <div class="with-tree">
          <${Tree} skills=${all} wanted=${query} />
          <div class="stack"><${Found} all=${all} wanted=${query} reload=${skills.reload} /></div>
        </div>
      `,
    )}
  `;
}

/** @param {{all: Api.SkillSummary[], wanted: import("./filter.mjs").Wanted, reload: () => Promise<void>}} props */
function Found({ all, wanted, reload }) {
  /** @type {Resource<Api.Overview | null>} */
  const overview = useResource(async () => (wanted.sort ? get("stats") : null), [wanted.sort]);
  const latest = useMemo(
    () => sorted(filtered(all, wanted), wanted.sort, overview.data?.skills ?? []),
    [all, wanted, overview.data],
  );
  const { rows, waiting, catchUp } = useSteady(latest, (skill) => skill.name, [wanted, overview.data]);
  if (!all.length && !wanted.status) {
    return html`
      <${Empty} title=${t("No skills yet")}>
        ${may("edit") ? t("Create one, or add a folder with a SKILL.md to the project.") : t("None is open to your key.")}
      <//>
    `;
  }
  if (!rows.length)
    return html`
      <${Empty} title=${t("No skill matches")}><a href="#/skills">${t("Clear the filters")}</a><//>
    `;
  const pages = Math.ceil(rows.length / PAGE);
  const page = Math.min(pages, Math.max(1, Number(wanted.page) || 1));
  /** @type {(to: number, label: string) => View} */
  const turn = (to, label) =>
    to >= 1 &&
    to <= pages &&
    html`
      <a class="button" href=${href(["skills"], { ...wanted, page: to })} onClick=${() => scrollTo(0, 0)}>${label}</a>
    `;
  return loaded(
    overview,
    () => html`
      <div class="floating"><${Waiting} waiting=${waiting} catchUp=${catchUp} /></div>
      <${Rows}
        skills=${rows.slice((page - 1) * PAGE, page * PAGE)}
        asCards=${wanted.view === "cards"}
        onChanged=${reload}
        onRemoved=${() => reload().then(catchUp)}
      />
      <footer class="row apart">
        <small role="status">
          ${t("{from}–{to} of {count}", { from: (page - 1) * PAGE + 1, to: Math.min(rows.length, page * PAGE), count: number(rows.length) })}
        </small>
        <div class="row">${turn(page - 1, t("Previous"))}${turn(page + 1, t("Next"))}</div>
      </footer>
    `,
  );
}
