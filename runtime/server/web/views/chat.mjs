// The playground: the project's own loop, with why it chose as it did.

import { useEffect, useRef, useState } from "preact/hooks";
import { get, path, stream, unanswered } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href, setQuery } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Form } from "../parts/actions.mjs";
import { Input, ModeChoice, Select } from "../parts/controls.mjs";
import { confirmThen } from "../parts/dialog.mjs";
import { Card, Heading, When } from "../parts/display.mjs";
import { Empty, Failure, loaded } from "../parts/states.mjs";
import { Turn } from "./turn.mjs";

/** @typedef {{request: string, text: string, doing: string}} Pending */

/** @type {(pending: Pending, event: Api.ChatEvent) => Pending} */
function after(pending, event) {
  switch (event.type) {
    case "text":
      return { ...pending, text: pending.text + event.text };
    case "asking":
    case "withdrawn":
      return { ...pending, text: "", doing: t("Asking the model…") };
    case "call_started":
      return { ...pending, doing: t("Calling {skill}…", { skill: event.skill }) };
    default:
      return pending;
  }
}

/** @param {import("../lib/route.mjs").Route} route */
export default function Chat({ parts: [, id], query }) {
  /** @type {Resource<Api.Turn[]>} */
  const turns = useResource(async () => (id ? get(path`conversations/${id}`) : []), [id]);
  /** @type {Resource<Api.ConversationPage>} */
  const recent = useResource(() => get("conversations", { limit: 15 }), [id]);
  /** @type {Resource<Api.Project | null>} */
  const project = useResource(async () => (may("edit") ? get("project") : null), []);
  const [message, setMessage] = useState("");
  const [mode, setMode] = useState("test");
  const [pending, setPending] = useState(/** @type {Pending | undefined} */ (undefined));
  const stopper = useRef(new AbortController());
  const end = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => () => stopper.current.abort(), [id]);
  useEffect(() => void (pending && end.current?.scrollIntoView({ block: "nearest" })), [pending?.request]);

  const ask = async () => {
    if (!message.trim()) return;
    const { signal } = (stopper.current = new AbortController());
    let last = /** @type {Api.ChatEvent | undefined} */ (undefined);
    setPending({ request: message, text: "", doing: t("Asking the model…") });
    setMessage("");
    try {
      await stream(
        "chat",
        { message, conversation: id, agent: query.agent, model: query.model, mode },
        signal,
        (event) => {
          last = event;
          setPending((old) => old && after(old, event));
        },
      );
      if (last?.type !== "done") throw last?.type === "error" ? last.error : unanswered();
      await (id ? turns.reload() : setQuery({}, ["chat", last.turn.conversation]));
    } catch (error) {
      setMessage((typed) => typed || message);
      if (!signal.aborted) throw error;
    } finally {
      setPending(undefined);
    }
  };
  /** @type {Change<string>} */
  const chooseMode = async (wanted) => {
    const question = {
      title: t("Let the model really run skills?"),
      body: t("Skills that write will then run without asking again."),
      action: t("Run for real"),
      danger: true,
    };
    setMode(wanted);
    if (wanted === "live" && !(await confirmThen(question))) setMode("test");
  };
  /** Enter also picks a word in a Chinese input method. @type {(event: KeyboardEvent) => void} */
  const sendOnEnter = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    /** @type {HTMLTextAreaElement} */ (event.currentTarget).form?.requestSubmit();
  };
  /** @type {(key: string, label: string, none: string, names?: string[]) => View} */
  const setting = (key, label, none, names) =>
    !!names?.length &&
    html`
      <${Select}
        aria-label=${label}
        none=${none}
        value=${query[key]}
        options=${names.map((name) => [name, name])}
        onValue=${(/** @type {string} */ name) => setQuery({ [key]: name })}
      />
    `;
  const beside = html`
    ${
      pending &&
      html`
        <button type="button" onClick=${() => stopper.current.abort()}>${t("Stop")}</button>
      `
    }
    <${ModeChoice} value=${mode} onValue=${chooseMode} />
    ${!id && setting("agent", t("Agent"), t("No agent"), project.data?.agents)}${setting("model", t("Model"), t("The default model"), project.data?.models)}
  `;

  return html`
    <${Heading} title=${t("Playground")}>
      ${
        id &&
        html`
          <a class="button" href="#/chat">${t("New conversation")}</a>
        `
      }
    <//>
    ${
      project.error &&
      html`
        <${Failure} error=${project.error} />
      `
    }
    <div class="columns wide-first">
      <div class="card">
        <div class="stack" role="log" aria-busy=${!!pending}>
          ${loaded(turns, (all) =>
            all.map(
              (turn, at) => html`
                <${Turn} key=${`${id}/${at}`} turn=${turn} number=${at + 1} />
              `,
            ),
          )}
          ${
            !id &&
            !pending &&
            html`
              <${Empty} title=${t("Ask as a user would")}>${t("You see which skills the model picks, and why.")}<//>
            `
          }
          ${
            pending &&
            html`
              <p class="request prose">${pending.request}</p>
              <p class="prose">${pending.text}</p>
              <small class="loading">${pending.doing}</small>
            `
          }
        </div>
        <${Form} action=${t("Send")} onSubmit=${ask} beside=${beside}>
          <${Input}
            rows=${2}
            aria-label=${t("Message")}
            placeholder=${t("Message")}
            value=${message}
            onValue=${setMessage}
            onKeyDown=${sendOnEnter}
          />
        <//>
        <span ref=${end} hidden=${!pending} />
      </div>
      <${Card} title=${t("Conversations")}>
        ${loaded(recent, ({ items }) =>
          !items.length
            ? html`
                <${Empty} title=${t("No conversations yet")} />
              `
            : html`
                <ul class="divided">
                  ${items.map(
                    (own) => html`
                      <li class="row apart fixed">
                        <a class="cut" href=${href(["chat", own.id])} aria-current=${own.id === id || undefined}>
                          ${own.title}
                        </a>
                        <small><${When} at=${own.updated_at} /></small>
                      </li>
                    `,
                  )}
                </ul>
              `,
        )}
      <//>
    </div>
  `;
}
