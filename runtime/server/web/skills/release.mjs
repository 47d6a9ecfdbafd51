// Changes which version serves, after showing what that changes.

import { get, path, post, send } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { notify } from "../parts/actions.mjs";
import { confirmThen } from "../parts/dialog.mjs";
import { Diff } from "../parts/diff.mjs";
import { Effect } from "./effect.mjs";

/** @type {(head: Api.SkillDetail, number: number) => Promise<boolean>} */
export async function publish({ name, serving, versions, draft }, number) {
  const diff = await get(path`skills/${name}/diff`, { from: serving, to: number });
  const base = versions?.find((version) => version.number === number)?.base;
  const body = html`
    ${
      serving &&
      base !== serving &&
      html`
        <div class="callout warn">
          ${t("Version {number} was published after this draft was begun. Publishing undoes its changes, as shown below.", { number: serving })}
        </div>
      `
    }
    ${
      draft === number &&
      html`
        <${Effect} name=${name} edit=${{}} />
      `
    }
    <${Diff} diff=${diff} />
  `;
  return confirmThen({ title: t("Publish version {number}", { number }), body, action: t("Publish") }, async () => {
    await post(path`skills/${name}/versions/${number}/publish`, { replaces: serving });
    notify(t("Version {number} is now serving", { number }));
  });
}

/** @type {(serving: Api.SkillDetail, number: number) => Promise<boolean>} */
export async function rollBack({ name, version, digest }, number) {
  const body = html`
    <${Diff} diff=${await get(path`skills/${name}/diff`, { from: version, to: number })} />
  `;
  return confirmThen(
    { title: t("Roll back to version {number}", { number }), body, action: t("Roll back") },
    async () => {
      await send("POST", path`skills/${name}/rollback`, { body: { version: number }, etag: digest });
      notify(t("Version {number} is now serving", { number }));
    },
  );
}
