// What an edit would do, and saving it. An edit that another has overtaken is never saved.

import { useState } from "preact/hooks";
import { ApiError, get, path, post, send } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { may } from "../lib/session.mjs";
import { Button, notify } from "../parts/actions.mjs";
import { Cancel, showDialog } from "../parts/dialog.mjs";
import { Diff } from "../parts/diff.mjs";
import { Failure, loaded } from "../parts/states.mjs";
import { Effect } from "../skills/effect.mjs";
import { Problems } from "../skills/problems.mjs";
import { baseOf } from "./draft.mjs";

/** @typedef {{draft: import("./draft.mjs").Draft, close: (saved?: Api.SkillDetail) => void}} Props */

/** @type {(draft: Props["draft"]) => Promise<Api.SkillDetail | undefined>} */
export const review = (draft) =>
  showDialog(
    t("Review and save"),
    (close) => html`
      <${Review} draft=${draft} close=${close} />
    `,
  );

/** @type {(props: {validation: Api.Validation}) => View} */
export const Verdict = ({ validation: { valid, problems } }) => html`
  <div class=${`callout ${!valid ? "bad" : problems.length ? "warn" : "good"}`}>
    <strong>
      ${!valid ? t("Fix this before publishing") : problems.length ? t("It is valid, with remarks") : t("No problems found")}
    </strong>
    ${
      problems.length > 0 &&
      html`
        <${Problems} of=${problems} />
      `
    }
  </div>
`;

/** @param {Props} props */
function Review({ draft, close }) {
  const { base, edit } = draft;
  const name = base.name ?? edit.name;
  const [refusal, setRefusal] = useState(/** @type {Error | undefined} */ (undefined));
  /** @type {Resource<[Api.Validation, Api.SkillDetail | undefined]>} */
  const examined = useResource(
    () => Promise.all([post(path`skills/${name}/validate`, edit), base.name && get(path`skills/${name}`)]),
    [],
  );
  /** @type {(publish: boolean) => Promise<void>} */
  const save = async (publish) => {
    try {
      const options = { body: edit, etag: base.digest };
      /** @type {Api.SkillDetail} */
      const saved = await (base.name ? send("PATCH", path`skills/${name}`, options) : send("POST", "skills", options));
      // What the review has shown is all that differs from this version.
      const release = { replaces: examined.data?.[0].diff?.from };
      notify(t("Saved as a draft"));
      const publishing = publish ? post(path`skills/${name}/versions/${saved.version}/publish`, release) : undefined;
      const published = await publishing?.catch((error) => notify(error.message, true));
      if (published) notify(t("Published"));
      close(published ?? saved);
    } catch (error) {
      if (error instanceof ApiError && error.code === "stale") await examined.reload();
      else setRefusal(/** @type {Error} */ (error));
    }
  };
  return loaded(examined, ([validation, latest]) =>
    latest && latest.digest !== base.digest
      ? html`
          <${Conflict} draft=${draft} latest=${latest} close=${close} />
        `
      : html`
          <div class="stack">
            <${Verdict} validation=${validation} />
            ${
              validation.diff &&
              html`
                <${Effect} name=${name} edit=${edit} />
                <${Diff} diff=${validation.diff} />
              `
            }
            ${
              refusal &&
              html`
                <${Failure} error=${refusal} />
              `
            }
            <div class="row actions">
              ${
                validation.diff &&
                html`
                  <${Button} class="primary" onPress=${() => save(false)}>${t("Save as a draft")}<//>
                `
              }
              ${
                validation.valid &&
                may("admin") &&
                html`
                  <${Button} onPress=${() => save(true)}>${t("Save and publish")}<//>
                `
              }
              <button type="button" onClick=${() => close()}>${t("Keep editing")}</button>
            </div>
          </div>
        `,
  );
}

/** @param {Props & {latest: Api.SkillDetail}} props */
function Conflict({ draft, latest, close }) {
  /** @type {Resource<Api.Diff>} */
  const theirs = useResource(
    () => get(path`skills/${latest.name}/diff`, { from: draft.base.version, to: latest.version }),
    [],
  );
  const author = latest.versions?.find((version) => version.number === latest.version)?.author ?? "";
  return loaded(theirs, (diff) => {
    const [withMine, withTheirs] = [true, false].map((keepsMine) =>
      draft.rebased(
        baseOf(latest),
        diff.files.map((file) => file.path),
        keepsMine,
      ),
    );
    const { clashes } = withMine;
    /** @type {(label: string, choice: typeof withMine, style?: string) => View} */
    const button = (label, { apply }, style) => html`
      <${Button}
        class=${style}
        onPress=${() => {
          apply();
          close();
        }}
      >
        ${label}
      <//>
    `;
    return html`
      <div class="stack">
        <div class="callout warn" role="alert">
          <strong>
            ${author === "folder" ? t("Its files were changed while you were editing") : t("{author} changed this skill while you were editing", { author })}
          </strong>
          <p>${t("Nothing was saved. Their changes are below. Combine them with yours, and then review again.")}</p>
          ${
            clashes.length > 0 &&
            html`
              <p>
                ${t("You both changed: {parts}. One side's change to these will be lost.", { parts: clashes.join(", ") })}
              </p>
            `
          }
        </div>
        <${Diff} diff=${diff} />
        <div class="row actions">
          ${clashes.length ? [button(t("Combine, keeping theirs"), withTheirs), button(t("Combine, keeping mine"), withMine)] : button(t("Combine the changes"), withMine, "primary")}
          <${Cancel} close=${close} />
        </div>
      </div>
    `;
  });
}
