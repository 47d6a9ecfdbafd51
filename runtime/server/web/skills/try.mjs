// A form for one call, beside its result.

import { useState } from "preact/hooks";
import { execute, get, path, post } from "../lib/api.mjs";
import { duration } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { asText, isObject } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { href, setQuery } from "../lib/route.mjs";
import { blankOf } from "../lib/schema.mjs";
import { may } from "../lib/session.mjs";
import { Button, Form } from "../parts/actions.mjs";
import { ModeChoice, Select } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { Outcome, Statuses, isUnderWay } from "../parts/outcome.mjs";
import { SchemaForm } from "../parts/schema-form.mjs";
import { Empty, Failure, loaded } from "../parts/states.mjs";
import { agreesToRun } from "./consent.mjs";
import { Snippets } from "./snippets.mjs";
import { Stepper } from "./stepper.mjs";

/**
 * `?example=` or `?from=`, the id of an earlier call, fills the form.
 * @param {import("./page.mjs").Tab} tab
 */
export function TryIt({ skill, head, query }) {
  const tried = query.version === "draft" ? head : skill;
  /** @type {Resource<Json>} */
  const given = useResource(
    async () =>
      (query.from ? (await get(path`executions/${query.from}`)).input : tried.examples[Number(query.example)]?.input) ??
      null,
    [query.from, query.example],
  );
  const versions = [
    ["", t("Serving: version {number}", { number: skill.version })],
    ["draft", t("Draft: version {number}", { number: head.version })],
  ];
  const choice =
    head !== skill &&
    html`
      <${Select}
        aria-label=${t("Version")}
        options=${versions}
        value=${query.version}
        onValue=${(/** @type {string} */ version) => setQuery({ version })}
      />
    `;
  return loaded(
    given,
    (input) => html`
      <${Trial} skill=${tried} input=${input} choice=${choice} />
    `,
  );
}

/** @param {{skill: Api.SkillDetail, input: Json, choice: View}} props */
function Trial({ skill, input, choice }) {
  const [params, setParams] = useState(isObject(input) ? input : blankOf(skill.parameters));
  const [mode, setMode] = useState(/** @type {Api.Mode} */ ("test"));
  const [envelope, setEnvelope] = useState(/** @type {Api.Envelope | undefined} */ (undefined));
  const isDraft = skill.draft === skill.version;
  // With a canary, naming no version could reach the other one.
  const version = isDraft || skill.canary ? skill.version : undefined;
  /** @type {Api.Execute} */
  const call = { skill_id: skill.name, params, version, mode };
  // Queued, it has an id from the start, by which it can be cancelled.
  const run = async () => (await agreesToRun(skill, call)) && setEnvelope(await execute({ ...call, async: true }));
  const examples = skill.examples.filter((example) => isObject(example.input));
  const isHarmless = skill.side_effect === "readonly";
  const meaning =
    isDraft && !may("admin")
      ? t("Only an admin really runs a draft. You get a mock.")
      : isHarmless
        ? t("It only reads, so it really runs in both modes.")
        : mode === "test"
          ? t("Test mode changes nothing: you get a mock, or the answer of its test address.")
          : t("It will really run, after you confirm.");
  const modes = html`
    <${ModeChoice} value=${mode} onValue=${setMode} />
  `;
  return html`
    <div class="columns">
      <${Card} title=${t("Input")} beside=${choice}>
        ${
          examples.length > 0 &&
          html`
            <div class="row tight chips" role="group" aria-label=${t("Examples")}>
              <small>${t("Fill in from an example:")}</small>
              ${examples.slice(0, 8).map(
                (example) => html`
                  <button
                    type="button"
                    class="cut"
                    title=${asText(example.input)}
                    onClick=${() => setParams({ ...blankOf(skill.parameters), ...example.input })}
                  >
                    ${example.request || asText(example.input)}
                  </button>
                `,
              )}
            </div>
          `
        }
        <${Form}
          action=${mode === "test" ? t("Run a test") : t("Run for real")}
          danger=${mode === "live" && !isHarmless}
          onSubmit=${run}
          beside=${modes}
        >
          <${SchemaForm}
            schema=${skill.parameters}
            value=${params}
            onValue=${setParams}
            fault=${envelope?.error?.code === "invalid_params" ? envelope.error : undefined}
          />
        <//>
        <small>${meaning}</small>
      <//>
      <div class="stack">
        <div aria-live="polite">
          ${
            envelope
              ? html`
                  <${Result} key=${envelope.execution_id} envelope=${envelope} />
                `
              : html`
                  <${Card} title=${t("Result")}><${Empty} title=${t("Nothing has run yet")} /><//>
                `
          }
        </div>
        <${Snippets} call=${call} />
      </div>
    </div>
    ${
      skill.header?.workflow &&
      html`
        <${Stepper} key=${asText([skill.digest, call])} skill=${skill} call=${call} />
      `
    }
  `;
}

/**
 * Follows a call that has not ended yet.
 * @param {{envelope: Api.Envelope}} props
 */
function Result({ envelope }) {
  const [shown, setShown] = useState(/** @type {Api.Envelope | Api.Traced} */ (envelope));
  const record = path`executions/${envelope.execution_id}`;
  const { error } = useResource(
    async () => isUnderWay(shown) && setShown(await get(record, { wait: 1 })),
    [isUnderWay(shown)],
    1,
  );
  const beside = html`
    <${Statuses} of=${shown} />
    ${
      !isUnderWay(shown) &&
      html`
        <small>${duration(shown.duration_ms)}</small>
      `
    }
    <a href=${href(["executions", shown.execution_id])}>${t("Open its record")}</a>
  `;
  return html`
    <${Card} title=${t("Result")} beside=${beside}>
      ${
        error &&
        html`
          <${Failure} error=${error} />
        `
      }
      <${Outcome} of=${shown} />
      ${
        isUnderWay(shown) &&
        html`
          <div class="loading">
            <${Button} onPress=${() => post(`${record}/cancel`).then(setShown)}>${t("Cancel the call")}<//>
          </div>
        `
      }
    <//>
  `;
}
