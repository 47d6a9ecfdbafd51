// One skill, with a tab for each thing that there is to do with it.

import { get, path, send } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { go, href } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Editor } from "../editor/editor.mjs";
import { Button } from "../parts/actions.mjs";
import { confirmThen } from "../parts/dialog.mjs";
import { Badge, Heading } from "../parts/display.mjs";
import { Empty, Message, loaded } from "../parts/states.mjs";
import { ExecutionList } from "../views/executions.mjs";
import { Access } from "./access.mjs";
import { EnableSwitch, duplicate, remove } from "./actions.mjs";
import { Overview } from "./overview.mjs";
import { Problems } from "./problems.mjs";
import { publish } from "./release.mjs";
import { TryIt } from "./try.mjs";
import { Versions } from "./versions.mjs";

/**
 * `skill` is the serving version if there is one, and `head` is the open draft if there is one.
 * @typedef {{skill: Api.SkillDetail, head: Api.SkillDetail, query: import("../lib/route.mjs").Route["query"], reload: () => Promise<void>}} Tab
 */

/** @type {(name: string) => Promise<Pick<Tab, "skill" | "head">>} */
async function load(name) {
  /** @type {Api.SkillDetail} */
  const head = await get(path`skills/${name}`);
  return {
    head,
    skill:
      head.serving && head.serving !== head.version ? await get(path`skills/${name}`, { version: head.serving }) : head,
  };
}

/** @param {Tab} tab */
function DraftNotice({ head, reload }) {
  const { name, version: number, serving } = head;
  const discard = () =>
    confirmThen(
      { title: t("Discard the draft"), body: t("It stays in the history."), action: t("Discard"), danger: true },
      async () => {
        await send("DELETE", path`skills/${name}/draft`);
        await (serving ? reload() : go(["skills"]));
      },
    );
  return html`
    <div class="callout info row apart">
      <span>
        ${t("Version {number} is a draft by {author}. Callers do not reach it yet.", { number, author: head.versions?.find((it) => it.number === number)?.author ?? "" })}
      </span>
      <span class="row">
        <a class="button" href=${href(["skills", name, "try"], { version: "draft" })}>${t("Try the draft")}</a>
        <${Button} onPress=${discard}>${t("Discard")}<//>
        ${
          may("admin") &&
          html`
            <${Button} class="primary" onPress=${async () => (await publish(head, number)) && reload()}>
              ${t("Publish")}
            <//>
          `
        }
      </span>
    </div>
  `;
}

/** @param {import("../lib/route.mjs").Route} route */
export default function SkillPage({ parts: [, name, chosen = ""], query }) {
  const resource = useResource(() => load(name), [chosen === "edit"]);
  return loaded(resource, ({ skill, head }) => {
    const isEditable = may("edit") && skill.kind !== "native";
    /** @type {[string, string, (tab: Tab) => View, boolean][]} */
    const tabs = [
      ["", t("Overview"), Overview, true],
      ["try", t("Try it"), TryIt, true],
      ["calls", t("Calls"), Calls, true],
      ["versions", t("Versions"), Versions, may("edit")],
      ["access", t("Access"), Access, may("admin") && !!head.serving],
      ["edit", t("Edit"), Editor, isEditable],
    ];
    const Shown = tabs.find(([key, , , isOpen]) => isOpen && key === chosen)?.[2];
    const tab = { skill, head, query, reload: resource.reload };
    const errors = skill.problems?.filter((problem) => problem.severity === "error") ?? [];
    const about = html`
      <span class="row tight">
        ${
          skill.title &&
          html`
            <code>${skill.name}</code>
          `
        }${[skill.kind, skill.side_effect, skill.status].map(
          (code) => html`
            <${Badge} of=${code} />
          `,
        )}
        ${t("Version {number}", { number: skill.version })}
      </span>
    `;
    return html`
      <${Heading} title=${skill.title ?? skill.name} about=${about} up=${["#/skills", t("Skills")]}>
        ${
          chosen !== "edit" &&
          html`
            <${EnableSwitch} skill=${skill} onChanged=${resource.reload} />
            ${
              isEditable &&
              html`
                <${Button} onPress=${() => duplicate(skill.name)}>${t("Duplicate")}<//>
              `
            }
            ${
              isEditable &&
              may("admin") &&
              html`
                <${Button} onPress=${async () => (await remove(skill.name)) && go(["skills"])}>${t("Delete")}<//>
              `
            }
          `
        }
      <//>
      ${
        head.draft &&
        chosen !== "edit" &&
        html`
          <${DraftNotice} ...${tab} />
        `
      }
      ${
        skill.not_ready_reason &&
        html`
          <div class="callout warn">
            <strong>${t("Not ready")}</strong>
            <p><${Message} text=${skill.not_ready_reason} /></p>
          </div>
        `
      }
      ${
        errors.length > 0 &&
        html`
          <div class="callout bad"><${Problems} of=${errors} /></div>
        `
      }
      <nav class="tabs" aria-label=${skill.name}>
        ${tabs.map(
          ([key, label, , isOpen]) =>
            isOpen &&
            html`
              <a href=${href(["skills", name, key])} aria-current=${key === chosen ? "page" : undefined}>${label}</a>
            `,
        )}
      </nav>
      ${
        Shown
          ? html`
              <${Shown} ...${tab} />
            `
          : html`
              <${Empty} title=${t("There is no such page")} />
            `
      }
    `;
  });
}

/** @type {(tab: Tab) => View} */
const Calls = ({ skill }) => html`
  <${ExecutionList} filter=${{ skill: skill.name }} />
`;
