// A skill's history.

import { get, path, post } from "../lib/api.mjs";
import { duration, number as figure } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { setQuery } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Button } from "../parts/actions.mjs";
import { Health } from "../parts/charts.mjs";
import { Select } from "../parts/controls.mjs";
import { confirmThen } from "../parts/dialog.mjs";
import { Diff } from "../parts/diff.mjs";
import { Badge, Card, When, table } from "../parts/display.mjs";
import { loaded } from "../parts/states.mjs";
import { CanaryNotice, startCanary } from "./canary.mjs";
import { publish, rollBack } from "./release.mjs";

/** @param {import("./page.mjs").Tab} tab */
export function Versions({ skill, head, query, reload }) {
  const { name, serving, canary, versions = [] } = head;
  /** @type {Resource<Api.SkillStatistics>} */
  const statistics = useResource(() => get(path`skills/${name}/stats`), [name], 5);
  /** @type {Resource<Api.Diff>} */
  const diff = useResource(
    () => get(path`skills/${name}/diff`, { from: query.from, to: query.to }),
    [query.from, query.to, head],
  );
  const standingOf = (/** @type {Api.VersionInfo} */ { number }) =>
    statistics.data?.versions.find((own) => own.version === number);
  /** @type {(number: number) => Promise<boolean>} */
  const revoke = (number) =>
    confirmThen(
      {
        title: t("Revoke version {number}", { number }),
        body: t("It can never run again, not even by a rollback."),
        action: t("Revoke"),
        danger: true,
      },
      () => post(path`skills/${name}/versions/${number}/revoke`),
    );
  /** @type {(label: string, work: () => Promise<unknown>) => View} */
  const action = (label, work) => html`
    <${Button} onPress=${async () => (await work()) && reload()}>${label}<//>
  `;
  /** @type {(version: Api.VersionInfo) => View} */
  const actions = ({ number, status }) =>
    number !== serving &&
    status !== "revoked" &&
    html`
      <span class="row tight links">
        ${status === "approved" && number !== head.draft && serving ? action(t("Roll back"), () => rollBack(skill, number)) : action(t("Publish"), () => publish(head, number))}
        ${serving && action(t("Canary"), () => startCanary(head, number))}${action(t("Revoke"), () => revoke(number))}
      </span>
    `;
  /** @type {(key: "from" | "to", label: string) => View} */
  const side = (key, label) => html`
    <${Select}
      aria-label=${label}
      value=${String(diff.data?.[key] ?? query[key] ?? "")}
      options=${versions.map(({ number }) => [String(number), t("Version {number}", { number })])}
      onValue=${(/** @type {string} */ chosen) => setQuery({ from: diff.data?.from, to: diff.data?.to, [key]: chosen })}
    />
  `;
  return html`
    ${
      canary &&
      html`
        <${CanaryNotice} name=${name} canary=${canary} onEnded=${reload} />
      `
    }
    ${table(t("Versions"), versions, (version) => version.number, [
      [
        t("Version"),
        ({ number, label }) => html`
          <strong>${t("Version {number}", { number })}</strong>
          ${" "}
          <small>${label}</small>
        `,
        "main",
      ],
      [
        t("Status"),
        ({ number, status }) => html`
          <${Badge}
            of=${number === serving ? "serving" : ["draft", "tested"].includes(status) && number !== head.draft ? "unpublished" : status}
          />
          ${
            number === canary?.version &&
            html`
              ${" "}
              <span class="badge info">${t("Canary")}${" "}${canary.percent}%</span>
            `
          }
        `,
      ],
      [
        t("Saved"),
        (version) => html`
          <span class="lines">
            <${When} at=${version.created_at} />
            <small>${version.author}</small>
          </span>
        `,
      ],
      [t("Calls in 24 hours"), (version) => figure(standingOf(version)?.calls ?? 0), "figure"],
      [
        t("Health"),
        (version) => html`
          <${Health} of=${standingOf(version)} />
        `,
      ],
      ["p95", (version) => duration(standingOf(version)?.p95_ms), "figure"],
      may("admin") && [t("Actions"), actions, "end"],
    ])}
    <${Card}
      title=${t("Compare")}
      beside=${
        versions.length > 1 &&
        html`
          ${side("from", t("From"))}${" → "}${side("to", t("To"))}
        `
      }
    >
      ${loaded(
        diff,
        (own) => html`
          <${Diff} diff=${own} />
        `,
      )}
    <//>
  `;
}
