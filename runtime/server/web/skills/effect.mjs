import { path, post } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { Flips } from "../parts/flips.mjs";
import { loaded } from "../parts/states.mjs";

/**
 * Which eval cases an edit would flip.
 * @param {{name: string, edit: Fields}} props
 */
export function Effect({ name, edit }) {
  /** @type {Resource<Api.Preview>} */
  const preview = useResource(() => post(path`skills/${name}/preview`, edit), []);
  return html`
    <section class="stack" aria-label=${t("Effect on the evals")}>
      ${loaded(
        preview,
        ({ cases, broke, fixed, passed_before: before, passed_after: after }) => html`
          <div class=${broke.length ? "callout bad" : "callout"}>
            <strong>
              ${!cases ? t("The project has no eval cases") : broke.length + fixed.length ? t("Some eval cases would flip") : t("No eval case would flip")}
            </strong>
            ${
              cases > 0 &&
              html`
                <p>${t("{before} of {cases} pass now, and {after} would.", { before, cases, after })}</p>
              `
            }
          </div>
          <${Flips} title=${t("Would break")} cases=${broke} tone="bad" />
          <${Flips} title=${t("Would be fixed")} cases=${fixed} tone="good" />
        `,
      )}
    </section>
  `;
}
