import { useState } from "preact/hooks";
import { get, path, post, send } from "../lib/api.mjs";
import { number } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { inner } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href } from "../lib/route.mjs";
import { word, worded } from "../lib/words.mjs";
import { Button, Form } from "../parts/actions.mjs";
import { Field, Input, NumberInput, Select } from "../parts/controls.mjs";
import { Cancel, confirmThen, showDialog } from "../parts/dialog.mjs";
import { Badge, Code, Heading, When, table } from "../parts/display.mjs";
import { Empty, loaded } from "../parts/states.mjs";

/** @param {{agents: string[], close: () => void}} props */
function NewKey({ agents, close }) {
  const [value, onValue] = useState({ scope: "execute" });
  const [issued, setIssued] = useState(/** @type {Api.IssuedKey | undefined} */ (undefined));
  const bind = (/** @type {string} */ key) => inner({ value, onValue }, key);
  if (issued) {
    return html`
      <${Form} action=${t("Done")} onSubmit=${close}>
        <p>${t("Copy it now. It is not shown again.")}</p>
        <${Code} label=${t("Token")} value=${issued.token} />
      <//>
    `;
  }
  return html`
    <${Form}
      key="asking"
      action=${t("Make the key")}
      onSubmit=${async () => setIssued(await post("keys", value))}
      beside=${html`
        <${Cancel} close=${close} />
      `}
    >
      <${Field} label=${t("Name")}><${Input} required autofocus ...${bind("name")} /><//>
      <${Field} label=${t("It may")}>
        <${Select} options=${worded(["execute", "edit", "admin"])} ...${bind("scope")} />
      <//>
      ${
        agents.length > 0 &&
        html`
          <${Field} label=${t("Agent")} hint=${t("It then reaches only that agent's skills.")}>
            <${Select} none=${t("No agent")} options=${agents.map((name) => [name, name])} ...${bind("agent")} />
          <//>
        `
      }
      <${Field} label=${t("Calls a minute")}>
        <${NumberInput} placeholder=${t("No limit")} ...${bind("rate_limit")} />
      <//>
    <//>
  `;
}

export default function Keys() {
  /** @type {Resource<Api.Key[]>} */
  const keys = useResource(() => get("keys"), []);
  const add = async () => {
    const { agents } = await get("project");
    await showDialog(
      t("New key"),
      (close) => html`
        <${NewKey} agents=${agents} close=${close} />
      `,
    );
    await keys.reload();
  };
  /** @type {(name: string) => Promise<boolean>} */
  const revoke = (name) =>
    confirmThen(
      {
        title: t("Revoke {name}", { name }),
        body: t("Its calls and schedules are refused from now on. This cannot be undone."),
        action: t("Revoke"),
        danger: true,
      },
      () => send("DELETE", path`keys/${name}`).then(keys.reload),
    );
  return html`
    <${Heading} title=${t("Keys")}><${Button} class="primary" onPress=${add}>${t("New key")}<//><//>
    ${loaded(keys, (all) =>
      !all.length
        ? html`
            <${Empty} title=${t("No keys yet")}>
              ${t("Give each agent a key of its own, so that you can tell their calls apart.")}
            <//>
          `
        : table(t("Keys"), all, (key) => key.name, [
            [
              t("Name"),
              (key) => html`
                <strong>${key.name}</strong>
                ${" "}${
                  key.revoked_at &&
                  html`
                    <${Badge} of="revoked" />
                  `
                }
              `,
              "main",
            ],
            [t("It may"), (key) => word(key.scope)],
            [t("Agent"), (key) => key.agent ?? "–"],
            [t("Calls a minute"), (key) => number(key.rate_limit), "figure"],
            [
              t("Created"),
              (key) => html`
                <${When} at=${key.created_at} />
              `,
              "figure",
            ],
            [
              t("Actions"),
              (key) => html`
                <span class="row tight links">
                  <a href=${href(["executions"], { caller: `key:${key.name}` })}>${t("Calls")}</a>
                  ${
                    !key.revoked_at &&
                    html`
                      <${Button} onPress=${() => revoke(key.name)}>${t("Revoke")}<//>
                    `
                  }
                </span>
              `,
              "end",
            ],
          ]),
    )}
  `;
}
