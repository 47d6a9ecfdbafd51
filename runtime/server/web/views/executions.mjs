// The record of calls, newest first.

import { useMemo, useState } from "preact/hooks";
import { get } from "../lib/api.mjs";
import { duration } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { asText } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource, useSteady } from "../lib/resource.mjs";
import { href, setQuery } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { worded } from "../lib/words.mjs";
import { Button } from "../parts/actions.mjs";
import { Check, Field, Input, Select } from "../parts/controls.mjs";
import { Heading, When, table } from "../parts/display.mjs";
import { Statuses, isUnderWay } from "../parts/outcome.mjs";
import { Empty, Message, Waiting, loaded } from "../parts/states.mjs";

const STATUSES = ["success", "error", "timeout", "running", "awaiting_approval", "cancelled", "interrupted"];
const FURTHER = ["caller", "agent", "user", "conversation", "since", "until"];

/** @param {import("../lib/route.mjs").Route} route */
export default function Executions({ query }) {
  const bound = (/** @type {string} */ key) => ({
    value: query[key],
    onValue: (/** @type {string} */ value) => setQuery({ [key]: value }),
  });
  const instant = (/** @type {string | undefined} */ local) =>
    local && Date.parse(local) ? new Date(local).toISOString() : undefined;
  const { skill, status, mode, caller, agent, user, conversation } = query;
  const filter = {
    skill,
    status,
    mode,
    caller,
    agent,
    user,
    conversation,
    since: instant(query.since),
    until: instant(query.until),
    outermost: query.outermost,
  };
  const [isOpen] = useState(FURTHER.some((key) => query[key]));
  return html`
    <${Heading} title=${t("Executions")} />
    <div class="toolbar" role="search">
      <${Input}
        type="search"
        class="grow"
        aria-label=${t("Skill")}
        placeholder=${t("A skill's exact name")}
        ...${bound("skill")}
      />
      <${Select} aria-label=${t("Status")} none=${t("Any status")} options=${worded(STATUSES)} ...${bound("status")} />
      <${Select}
        aria-label=${t("Mode")}
        none=${t("Live and test")}
        options=${worded(["live", "test"])}
        ...${bound("mode")}
      />
      <${Check}
        label=${t("Hide steps")}
        value=${!!query.outermost}
        onValue=${(/** @type {boolean} */ isOn) => setQuery({ outermost: isOn || undefined })}
      />
    </div>
    <details open=${isOpen}>
      <summary>${t("More filters")}</summary>
      <div class="fields">
        ${
          may("admin") &&
          html`
            <${Field} label=${t("Caller")}><${Input} placeholder="key:support-bot" ...${bound("caller")} /><//>
          `
        }
        <${Field} label=${t("Agent")}><${Input} ...${bound("agent")} /><//>
        <${Field} label=${t("User")}><${Input} ...${bound("user")} /><//>
        <${Field} label=${t("Conversation")}><${Input} ...${bound("conversation")} /><//>
        <${Field} label=${t("Since")}><${Input} type="datetime-local" ...${bound("since")} /><//>
        <${Field} label=${t("Until")}><${Input} type="datetime-local" ...${bound("until")} /><//>
      </div>
    </details>
    <${ExecutionList} filter=${filter} />
  `;
}

/** @param {{filter: Query}} props */
export function ExecutionList({ filter }) {
  const asked = asText(filter);
  /** @type {Resource<Api.ExecutionPage>} */
  const newest = useResource(() => get("executions", filter), [asked], 3);
  return loaded(
    newest,
    (page) => html`
      <${Pages} key=${asked} newest=${page} filter=${filter} />
    `,
  );
}

/** @param {{newest: Api.ExecutionPage, filter: Query}} props */
function Pages({ newest, filter }) {
  const { rows, waiting, catchUp } = useSteady(newest.items, (call) => call.execution_id, []);
  const [older, setOlder] = useState(/** @type {Api.ExecutionPage[]} */ ([]));
  const firstCursor = useMemo(() => newest.next_cursor, [rows[0]?.execution_id]);
  const cursor = older.length ? older.at(-1)?.next_cursor : firstCursor;
  if (!rows.length)
    return html`
      <${Empty} title=${Object.values(filter).some(Boolean) ? t("No call matches") : t("No calls")}>
        ${t("Calls appear here as they are made.")}
      <//>
    `;
  const showNewest = () => {
    setOlder([]);
    catchUp();
    scrollTo(0, 0);
  };
  /** @type {(call: Api.Execution) => View} */
  const gist = ({ error, input }) => html`
    <small class="clamp">
      ${
        error
          ? html`
              <span class="bad"><${Message} text=${error.message} /></span>
            `
          : html`
              <code>${asText(input)}</code>
            `
      }
    </small>
  `;
  return html`
    <div class="floating"><${Waiting} waiting=${waiting} catchUp=${showNewest} /></div>
    ${table(t("Executions"), [...rows, ...older.flatMap((page) => page.items)], (call) => call.execution_id, [
      [
        t("Skill"),
        (call) => html`
          <a class="name" href=${href(["executions", call.execution_id])}>${call.skill}</a>
          <small>
            ${" "}${call.version && `v${call.version}`}${" "}${call.step && `· ${t("step {id}", { id: call.step })}`}
          </small>
          ${gist(call)}
        `,
        "main",
      ],
      [
        t("Status"),
        (call) => html`
          <${Statuses} of=${call} />
        `,
      ],
      [
        t("Caller"),
        (call) => html`
          <span class="lines">
            <span>${call.caller}</span>
            <small>${call.agent}</small>
          </span>
        `,
      ],
      [t("Took"), (call) => duration(isUnderWay(call) ? null : call.duration_ms), "figure"],
      [
        t("Started"),
        (call) => html`
          <${When} at=${call.started_at} />
        `,
        "figure",
      ],
    ])}
    ${
      cursor &&
      html`
        <div>
          <${Button} onPress=${async () => setOlder([...older, await get("executions", { ...filter, cursor })])}>
            ${t("Show older")}
          <//>
        </div>
      `
    }
  `;
}
