// Runs of the project's eval suites.

import { useState } from "preact/hooks";
import { get, path, post } from "../lib/api.mjs";
import { moment, number, percent } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { go, href } from "../lib/route.mjs";
import { may } from "../lib/session.mjs";
import { Form } from "../parts/actions.mjs";
import { HeatMap } from "../parts/charts.mjs";
import { Select } from "../parts/controls.mjs";
import { Card, Facts, Heading, When, table } from "../parts/display.mjs";
import { Flips } from "../parts/flips.mjs";
import { Empty, loaded } from "../parts/states.mjs";

/** @type {(props: {run: Api.EvalRun}) => View} */
const Gate = ({ run }) => html`
  <span class=${run.passed ? "badge good" : "badge bad"}>${run.passed ? t("No regression") : t("Fails the gate")}</span>
`;

/** @type {(props: {suite: Api.ScoredSuite}) => View} */
const Suite = ({ suite }) => html`
  <${Card} title=${suite.name}>
    <${Facts}
      tiles
      of=${[
        [t("Cases passed"), `${number(suite.passed)} / ${number(suite.cases)}`],
        [t("Right skill first"), percent(suite.top1)],
        [t("Broken since the baseline"), suite.baseline ? number(suite.baseline.broke.length) : t("No baseline")],
        [t("Could not be scored"), suite.errors > 0 && number(suite.errors)],
      ]}
    />
    <${Flips} title=${t("Broken since the baseline")} cases=${suite.baseline?.broke ?? []} tone="bad" />
    <h3>${t("Confusion")}</h3>
    <small>${t("Each row is the skill that was needed, and each column the one that was chosen.")}</small>
    <${HeatMap} isConfusion label=${t("Confusion")} columns=${suite.confusion.labels} rows=${suite.confusion.rows} />
    <${Flips} title=${t("Misses")} cases=${suite.misses} tone="" />
  <//>
`;

/** @param {{id: string}} props */
function Run({ id }) {
  /** @type {Resource<Api.EvalReport>} */
  const report = useResource(() => get(path`evals/${id}`), [id]);
  return loaded(
    report,
    (run) => html`
      <${Heading}
        title=${t("Eval run {id}", { id })}
        up=${["#/evals", t("Evals")]}
        about=${html`
          <span class="row tight">
            <${Gate} run=${run} />
            ${run.mode}${" · "}${moment(run.at)}
          </span>
        `}
      />
      ${run.suites.map(
        (suite) => html`
          <${Suite} suite=${suite} />
        `,
      )}
    `,
  );
}

function Runs() {
  /** @type {Resource<Api.EvalRun[]>} */
  const runs = useResource(() => get("evals"), []);
  /** @type {Resource<Api.Project>} */
  const project = useResource(() => get("project"), []);
  const [model, setModel] = useState("");
  const start = async () => go(["evals", (await post("evals", { model: model || undefined })).id]);
  const models = ["default", ...(project.data?.models ?? [])].map((alias) => [
    alias,
    t("With the model {alias}", { alias }),
  ]);
  const beside =
    may("admin") &&
    html`
      <${Select}
        aria-label=${t("Model")}
        none=${t("With the router alone")}
        options=${models}
        value=${model}
        onValue=${setModel}
      />
    `;
  return html`
    <${Heading}
      title=${t("Evals")}
      about=${t("Scores how well skills are chosen, on the cases in the project's eval folder.")}
    />
    <${Form} action=${t("Run the evals")} onSubmit=${start} beside=${beside} />
    ${loaded(runs, (all) =>
      !all.length
        ? html`
            <${Empty} title=${t("No runs yet")} />
          `
        : table(t("Evals"), all, (run) => run.id, [
            [
              t("Name"),
              (run) => html`
                <a class="name" href=${href(["evals", String(run.id)])}>${t("Eval run {id}", { id: run.id })}</a>
                ${" "}
                <small>${run.mode}</small>
              `,
              "main",
            ],
            [
              t("Status"),
              (run) => html`
                <${Gate} run=${run} />
              `,
            ],
            [t("Cases passed"), (run) => `${number(run.cases_passed)} / ${number(run.cases)}`, "figure"],
            [t("Author"), (run) => run.author],
            [
              t("Started"),
              (run) => html`
                <${When} at=${run.at} />
              `,
              "figure",
            ],
          ]),
    )}
  `;
}

/** @type {(route: import("../lib/route.mjs").Route) => View} */
const Evals = ({ parts: [, id] }) =>
  id
    ? html`
        <${Run} id=${id} />
      `
    : html`
        <${Runs} />
      `;
export default Evals;
