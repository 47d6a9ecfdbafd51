import { useState } from "preact/hooks";
import { get, path, send } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { may } from "../lib/session.mjs";
import { Button, Form } from "../parts/actions.mjs";
import { Field, Input } from "../parts/controls.mjs";
import { Cancel, showDialog } from "../parts/dialog.mjs";
import { Diff } from "../parts/diff.mjs";

/** @param {{name: string, version: number, diff: Api.Diff, close: (isDone?: boolean) => void}} props */
function NewCanary({ name, version, diff, close }) {
  const [percent, setPercent] = useState("10");
  const start = async () => {
    await send("PUT", path`skills/${name}/canary`, { body: { version, percent: Number(percent), approve: true } });
    close(true);
  };
  return html`
    <${Form}
      action=${t("Start the canary")}
      onSubmit=${start}
      beside=${html`
        <${Cancel} close=${close} />
      `}
    >
      <${Field}
        label=${t("Percent of calls")}
        hint=${t("This approves the version. A conversation keeps to one version.")}
      >
        <${Input} type="number" min="1" max="99" required value=${percent} onValue=${setPercent} />
      <//>
      <${Diff} diff=${diff} />
    <//>
  `;
}

/** @type {(skill: Api.SkillDetail, version: number) => Promise<boolean>} */
export async function startCanary({ name, serving }, version) {
  const diff = await get(path`skills/${name}/diff`, { from: serving, to: version });
  return showDialog(
    t("Send some calls to version {number}", { number: version }),
    (close) => html`
      <${NewCanary} ...${{ name, version, diff, close }} />
    `,
  );
}

/** @type {(props: {name: string, canary: Api.Canary, onEnded: () => unknown}) => View} */
export const CanaryNotice = ({ name, canary, onEnded }) => html`
  <div class="callout info row apart">
    ${t("{percent}% of calls go to version {number}.", { percent: canary.percent, number: canary.version })}
    ${
      may("admin") &&
      html`
        <${Button} onPress=${() => send("DELETE", path`skills/${name}/canary`).then(onEnded)}>${t("End the canary")}<//>
      `
    }
  </div>
`;
