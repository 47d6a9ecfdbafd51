import { get } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { Heading, SkillLink, When, table } from "../parts/display.mjs";
import { Empty, loaded } from "../parts/states.mjs";

/** @param {import("../lib/route.mjs").Route} route */
export default function Audit({ query: { cursor } }) {
  /** @type {Resource<Api.AuditEntryPage>} */
  const page = useResource(() => get("audit", { cursor }), [cursor]);
  return html`
    <${Heading} title=${t("Audit log")} />
    ${loaded(page, ({ items, next_cursor: next }) =>
      !items.length
        ? html`
            <${Empty} title=${t("Nothing has been changed yet")} />
          `
        : html`
            ${table(t("Audit log"), items, (entry) => entry.id, [
              [
                t("Change"),
                (entry) => html`
                  <code>${entry.action}</code>
                  ${" "}
                  <small>${entry.detail}</small>
                `,
                "main",
              ],
              [
                t("Skill"),
                ({ skill, version }) =>
                  skill
                    ? html`
                        <${SkillLink} name=${skill} />
                        ${" "}
                        <small>${version && `v${version}`}</small>
                      `
                    : "–",
              ],
              [t("Author"), (entry) => entry.author],
              [
                t("Time"),
                (entry) => html`
                  <${When} at=${entry.at} />
                `,
                "figure",
              ],
            ])}
            ${
              next &&
              html`
                <div>
                  <a class="button" href=${href(["audit"], { cursor: next })} onClick=${() => scrollTo(0, 0)}>
                    ${t("Show older")}
                  </a>
                </div>
              `
            }
          `,
    )}
  `;
}
