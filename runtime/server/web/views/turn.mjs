// One turn of a chat, with its selection trace.

import { useState } from "preact/hooks";
import { get, path, post } from "../lib/api.mjs";
import { duration, number as figure, percent } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { asText } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { href } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Button, Form, notify } from "../parts/actions.mjs";
import { Bars } from "../parts/charts.mjs";
import { Field, Suggesting } from "../parts/controls.mjs";
import { Cancel, showDialog } from "../parts/dialog.mjs";
import { Badge, Facts, SkillLink } from "../parts/display.mjs";
import { Statuses } from "../parts/outcome.mjs";
import { Failure, Message } from "../parts/states.mjs";

/** @typedef {{turn: Api.Turn, number: number}} Props */

/** @type {(turn: Api.Turn) => string[]} */
const candidatesOf = ({ selection }) => [
  ...new Set([...selection.ranked.map((own) => own.skill), ...selection.offered]),
];

/** @param {Props} props */
function Trace({ turn, number }) {
  const { ranked, chosen, offered, withheld, confidence, reselections, embedder } = turn.selection;
  const [skill, setSkill] = useState("");
  const [told, setTold] = useState(/** @type {Api.Explanation | undefined} */ (undefined));
  const explain = async () => setTold(await get(path`conversations/${turn.conversation}/turns/${number}/why/${skill}`));
  const rows = ranked.slice(0, 5).map(({ skill: name, score }) => ({
    label: html`
      <${SkillLink} name=${name} />
    `,
    length: score / (ranked[0].score || 1),
    text: score.toFixed(1),
    tone: chosen.includes(name) ? undefined : "muted",
  }));
  return html`
    <div class="stack trace">
      <${Facts}
        of=${[
          [t("Chosen"), chosen.join(", ") || t("no skill")],
          [t("Offered"), t("{count} of {all} skills", { count: offered.length, all: offered.length + withheld })],
          [t("The router's confidence"), percent(confidence)],
          [t("Ranked with"), embedder],
          [
            t("Model"),
            `${turn.model} · ${figure(turn.usage.input_tokens + turn.usage.output_tokens)} ${t("tokens")} · ${duration(turn.duration_ms)}`,
          ],
        ]}
      />
      <${Bars} rows=${rows} />
      ${reselections.map(
        ({ reason }) => html`
          <p>
            <${Badge} of="reselected" />
            ${" "}
            <${Message} text=${reason} />
          </p>
        `,
      )}
      ${
        may("edit") &&
        html`
          <${Form} class="row" action=${t("Explain")} onSubmit=${explain}>
            <${Suggesting}
              required
              class="grow"
              aria-label=${t("Why not this skill?")}
              placeholder=${t("Why not this skill?")}
              suggestions=${candidatesOf(turn)}
              value=${skill}
              onValue=${setSkill}
            />
          <//>
        `
      }
      <p role="status">
        ${
          told &&
          html`
            <${Badge} of=${told.stage} />
            ${" "}
            <${Message} text=${told.reason} />
          `
        }
      </p>
    </div>
  `;
}

/** @param {Props & {close: () => void}} props */
function Correction({ turn, number, close }) {
  const [skill, setSkill] = useState("");
  const teach = async () => {
    await post(path`conversations/${turn.conversation}/turns/${number}/correction`, { skills: skill ? [skill] : [] });
    notify(t("It is now an eval case, and the router has learnt it."));
    close();
  };
  return html`
    <${Form}
      action=${skill ? t("Teach the router") : t("It needed no skill")}
      onSubmit=${teach}
      beside=${html`
        <${Cancel} close=${close} />
      `}
    >
      <p class="prose">“${turn.request}”</p>
      <${Field} label=${t("The right skill")}>
        <${Suggesting} autofocus suggestions=${candidatesOf(turn)} value=${skill} onValue=${setSkill} />
      <//>
    <//>
  `;
}

/** @param {Props} props */
export function Turn({ turn, number }) {
  const [isTraced, setTraced] = useState(false);
  const correct = () =>
    showDialog(
      t("Wrong skill"),
      (close) => html`
        <${Correction} turn=${turn} number=${number} close=${close} />
      `,
    );
  return html`
    <article class="stack turn">
      <p class="request prose">${turn.request}</p>
      ${turn.calls.map(
        (call) => html`
          <div class="row tight fixed">
            <${Statuses} of=${call} />
            <a class="name" href=${href(["executions", call.execution_id])}>${call.skill}</a>
            <small class="cut"><code>${asText(call.params)}</code></small>
          </div>
        `,
      )}
      ${
        turn.answer &&
        html`
          <p class="prose">${turn.answer}</p>
        `
      }
      ${
        turn.error &&
        html`
          <${Failure} error=${{ code: "model_error", message: turn.error }} />
        `
      }
      <div class="row tight links">
        <button aria-expanded=${isTraced} onClick=${() => setTraced(!isTraced)}>${t("Why?")}</button>
        ${
          may("admin") &&
          html`
            <${Button} onPress=${correct}>${t("Wrong skill")}<//>
          `
        }
      </div>
      ${
        isTraced &&
        html`
          <${Trace} turn=${turn} number=${number} />
        `
      }
    </article>
  `;
}
