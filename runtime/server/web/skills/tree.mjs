// Categories and tags, with their counts. A `/` in a category nests it.

import { useMemo, useState } from "preact/hooks";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { href } from "../lib/route.mjs";

const SHOWN_AT_FIRST = 12;

/** @type {(names: string[]) => [string, number][]} */
const counted = (names) =>
  [...Map.groupBy(names, (name) => name)]
    .map(([name, all]) => /** @type {[string, number]} */ ([name, all.length]))
    .toSorted((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]));

/** @type {(category: string) => string[]} */
const withParents = (category) => category.split("/").map((_, at, parts) => parts.slice(0, at + 1).join("/"));

/**
 * A category's children are shown while it is chosen.
 * @param {{facet: string, all: [string, number][], parent?: string, wanted: import("./filter.mjs").Wanted}} props
 * @returns {View}
 */
function Branch({ facet, all, parent = "", wanted }) {
  const [isWhole, setWhole] = useState(false);
  const own = all.filter(
    ([name]) => facet === "tag" || (name.startsWith(parent) && !name.slice(parent.length).includes("/")),
  );
  const chosen = wanted[facet];
  return html`
    <ul>
      ${own.slice(0, isWhole ? undefined : SHOWN_AT_FIRST).map(
        ([name, count]) => html`
          <li key=${name}>
            <a
              href=${href(["skills"], { ...wanted, [facet]: name === chosen ? undefined : name, page: undefined })}
              aria-current=${name === chosen || undefined}
            >
              <span class="cut">${name.slice(parent.length)}</span>
              <small>${count}</small>
            </a>
            ${
              facet === "category" &&
              `${chosen}/`.startsWith(`${name}/`) &&
              html`
                <${Branch} ...${{ facet, all, wanted }} parent=${`${name}/`} />
              `
            }
          </li>
        `,
      )}
      ${
        !isWhole &&
        own.length > SHOWN_AT_FIRST &&
        html`
          <li><button class="quiet" onClick=${() => setWhole(true)}>${t("Show all")}</button></li>
        `
      }
    </ul>
  `;
}

/** @param {{skills: Api.SkillSummary[], wanted: import("./filter.mjs").Wanted}} props */
export function Tree({ skills, wanted }) {
  const [categories, tags] = useMemo(
    () => [
      counted(skills.flatMap((skill) => (skill.category ? withParents(skill.category) : []))),
      counted(skills.flatMap((skill) => skill.tags)),
    ],
    [skills],
  );
  const [isOpen] = useState(matchMedia("(width > 1100px)").matches);
  /** @type {(title: string, facet: string, all: [string, number][]) => View} */
  const group = (title, facet, all) =>
    all.length > 0 &&
    html`
      <details open=${isOpen || !!wanted[facet]}>
        <summary>${title}</summary>
        <${Branch} ...${{ facet, all, wanted }} />
      </details>
    `;
  return (
    categories.length + tags.length > 0 &&
    html`
      <nav class="tree" aria-label=${t("Categories and tags")}>
        ${group(t("Categories"), "category", categories)}${group(t("Tags"), "tag", tags)}
      </nav>
    `
  );
}
