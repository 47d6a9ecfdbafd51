// Which keys may call a skill.

import { get, path, send } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { Button } from "../parts/actions.mjs";
import { Card } from "../parts/display.mjs";
import { Empty, loaded } from "../parts/states.mjs";

/** @param {import("./page.mjs").Tab} tab */
export function Access({ skill: { name, side_effect: effect } }) {
  const route = path`skills/${name}/allow`;
  /** @type {() => Promise<string[]>} */
  const listed = async () => {
    /** @type {Api.AllowList} */
    const list = await get(route);
    // A list that was made for a skill that only wrote does not open a dangerous one.
    return effect === "dangerous" && list.side_effect !== effect ? [] : list.keys;
  };
  /** @type {Resource<[string[], Api.Key[]]>} */
  const access = useResource(() => Promise.all([listed(), get("keys")]), [name]);
  if (effect === "readonly")
    return html`
      <${Empty} title=${t("Open to every key")}>${t("It only reads, so it needs no allow-list.")}<//>
    `;
  /** @type {(key: string, isWanted: boolean) => Promise<void>} */
  const change = async (key, isWanted) => {
    const others = (await listed()).filter((other) => other !== key);
    await send("PUT", route, { body: { keys: isWanted ? [...others, key] : others } });
    await access.reload();
  };
  return html`
    <${Card} title=${t("Allow-list")}>
      <p>
        ${effect === "write" ? t("Admins and these keys may call it.") : t("Only these keys may ask to call it, and an admin must approve each call.")}
      </p>
      ${loaded(access, ([allowed, keys]) => {
        const needy = keys
          .filter((key) => !key.revoked_at && (effect === "dangerous" || key.scope !== "admin"))
          .map((key) => key.name);
        const names = new Set(["*", ...(effect === "dangerous" ? ["admin"] : []), ...needy, ...allowed]);
        return html`
          <ul class="divided">
            ${[...names].map(
              (key) => html`
                <li key=${key}>
                  <label class="row">
                    <${Button}
                      class="switch"
                      role="switch"
                      aria-checked=${allowed.includes(key)}
                      onPress=${() => change(key, !allowed.includes(key))}
                    />
                    ${key === "*" ? t("Every key") : key === "admin" ? t("The admin token") : key}
                  </label>
                </li>
              `,
            )}
          </ul>
        `;
      })}
    <//>
  `;
}
