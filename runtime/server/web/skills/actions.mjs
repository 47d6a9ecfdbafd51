// What can be done to a whole skill, from the list or from its page.

import { useState } from "preact/hooks";
import { get, path, post, send } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { go } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Button, Form, notify } from "../parts/actions.mjs";
import { Field, Input } from "../parts/controls.mjs";
import { Cancel, confirmThen, showDialog } from "../parts/dialog.mjs";
import { SkillLink } from "../parts/display.mjs";

/** @typedef {Pick<Api.SkillSummary, "name" | "status" | "kind">} Named */

export const NAME_PATTERN = "[A-Za-z0-9_\\-]{1,64}";

/** @type {(props: {skill: Named, onChanged: () => unknown}) => View} */
export function EnableSwitch({ skill: { name, status, kind }, onChanged }) {
  if (!["active", "deprecated", "disabled"].includes(status)) return null;
  const toggle = async () => {
    await send("PUT", path`skills/${name}/status`, { body: { status: status === "disabled" ? "active" : "disabled" } });
    await onChanged();
  };
  return html`
    <${Button}
      class="switch"
      role="switch"
      aria-checked=${status !== "disabled"}
      aria-label=${t("Enable {name}", { name })}
      disabled=${!may("admin") || kind === "native"}
      onPress=${toggle}
    />
  `;
}

/** @param {{name: string, close: () => void}} props */
function Duplicate({ name, close }) {
  const [copy, setCopy] = useState(`${name}_copy`);
  const submit = async () => {
    await post(path`skills/${name}/duplicate`, { name: copy });
    close();
    go(["skills", copy, "edit"]);
  };
  return html`
    <${Form}
      action=${t("Duplicate")}
      onSubmit=${submit}
      beside=${html`
        <${Cancel} close=${close} />
      `}
    >
      <${Field} label=${t("Name of the copy")} hint=${t("Letters, digits, _ and -. The copy starts as a draft.")}>
        <${Input} required autofocus pattern=${NAME_PATTERN} value=${copy} onValue=${setCopy} />
      <//>
    <//>
  `;
}

/** @type {(name: string) => Promise<void>} */
export const duplicate = (name) =>
  showDialog(
    t("Duplicate {name}", { name }),
    (close) => html`
      <${Duplicate} name=${name} close=${close} />
    `,
  );

/** @type {(name: string) => Promise<boolean>} */
export async function remove(name) {
  /** @type {Api.SkillDetail} */
  const { used_by: users = [], serving } = await get(path`skills/${name}`);
  const title = t("Delete {name}", { name });
  if (users.length && serving) {
    return showDialog(
      title,
      (close) => html`
        <div class="stack">
          <p>${t("These workflows use it. Change or delete them first.")}</p>
          <ul>
            ${users.map(
              (user) => html`
                <li><${SkillLink} name=${user} /></li>
              `,
            )}
          </ul>
          <div><${Cancel} close=${close} /></div>
        </div>
      `,
    );
  }
  const body = serving
    ? t("Calls to it will fail. Its history stays, and you can restore it from the deleted skills.")
    : t("It was never published, so only its draft goes.");
  return confirmThen({ title, body, action: t("Delete"), danger: true }, async () => {
    await send("DELETE", path`skills/${name}`);
    notify(t("Deleted {name}", { name }));
  });
}

/** @type {(name: string) => Promise<void>} */
export async function restore(name) {
  await post(path`skills/${name}/rollback`);
  go(["skills", name]);
}
