// Which skills the list shows, and in what order. All of it is in the address.

import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { setQuery } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { word, worded } from "../lib/words.mjs";
import { Choice, Input, Select } from "../parts/controls.mjs";

/** @typedef {import("../lib/route.mjs").Route["query"]} Wanted */

const KINDS = ["script", "http", "prompt", "workflow", "instructions", "mcp", "native"];
export const SIDE_EFFECTS = ["readonly", "write", "dangerous"];

/** @type {(skill: Api.SkillSummary, status: string) => boolean} */
const hasStatus = (skill, status) =>
  status === "not_ready" ? !skill.ready : skill.status === status || (status === "draft" && skill.draft !== null);

/** @type {(skills: Api.SkillSummary[], wanted: Wanted) => Api.SkillSummary[]} */
export function filtered(skills, { q = "", kind, effect, status, tag, category }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  /** @type {(skill: Api.SkillSummary) => boolean} */
  const mentionsAll = (skill) => {
    const text = [skill.name, skill.title, skill.description, skill.category, skill.owner, ...skill.tags]
      .join("\n")
      .toLowerCase();
    return words.every((part) => text.includes(part));
  };
  return skills.filter(
    (skill) =>
      (!kind || skill.kind === kind) &&
      (!effect || skill.side_effect === effect) &&
      (!status || hasStatus(skill, status)) &&
      (!tag || skill.tags.includes(tag)) &&
      (!category || `${skill.category}/`.startsWith(`${category}/`)) &&
      (!words.length || mentionsAll(skill)),
  );
}

/** @type {Record<string, (standing?: Api.Standing) => number>} */
const RANKS = {
  calls: (standing) => -(standing?.calls ?? 0),
  health: (standing) => standing?.health?.score ?? 101,
  recent: (standing) => -Date.parse(standing?.last?.at ?? "1970"),
  slowest: (standing) => -(standing?.p95_ms ?? 0),
};

/**
 * They come by name, which breaks ties.
 * @type {(skills: Api.SkillSummary[], order: string | undefined, standings: Api.Standing[]) => Api.SkillSummary[]}
 */
export function sorted(skills, order, standings) {
  const byName = new Map(standings.map((standing) => [standing.skill, standing]));
  const rank = RANKS[order ?? ""];
  return rank ? skills.toSorted((a, b) => rank(byName.get(a.name)) - rank(byName.get(b.name))) : skills;
}

/** @param {{wanted: Wanted}} props */
export function Toolbar({ wanted }) {
  const bound = (/** @type {string} */ key) => ({
    value: wanted[key],
    onValue: (/** @type {string} */ value) => setQuery({ [key]: value, page: undefined }),
  });
  const orders = [
    ["calls", t("Most called")],
    ["health", t("Least healthy")],
    ["recent", t("Last called")],
    ["slowest", t("Slowest")],
  ];
  return html`
    <div class="toolbar" role="search">
      <${Input}
        type="search"
        class="grow"
        aria-label=${t("Search skills")}
        placeholder=${t("Search skills")}
        ...${bound("q")}
      />
      <${Select} aria-label=${t("Kind")} none=${t("Any kind")} options=${worded(KINDS)} ...${bound("kind")} />
      <${Select}
        aria-label=${t("Side effect")}
        none=${t("Any side effect")}
        options=${worded(SIDE_EFFECTS)}
        ...${bound("effect")}
      />
      ${
        may("edit") &&
        html`
          <${Select}
            aria-label=${t("Status")}
            none=${t("Any status")}
            ...${bound("status")}
            options=${["active", "draft", "not_ready", "deprecated", "disabled", "archived"].map((code) => [code, word(code)])}
          />
          <${Select} aria-label=${t("Order")} none=${t("By name")} options=${orders} ...${bound("sort")} />
        `
      }
      <${Choice}
        label=${t("Layout")}
        options=${[
          ["", t("Table")],
          ["cards", t("Cards")],
        ]}
        value=${wanted.view ?? ""}
        onValue=${(/** @type {string} */ view) => setQuery({ view })}
      />
    </div>
  `;
}
