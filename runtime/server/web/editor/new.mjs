// A new skill: its kind first, and then the editor.

import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { href } from "../lib/route.mjs";
import { word } from "../lib/words.mjs";
import { Heading } from "../parts/display.mjs";
import { EditorForm } from "./editor.mjs";

/** @type {Record<string, {about: string, header: Fields, files?: Record<string, string>}>} */
const KINDS = {
  http: { about: t("Calls a web address. It needs no code."), header: { http: { url: "" } } },
  workflow: {
    about: t("Runs other skills in order. It needs no code."),
    header: { workflow: { steps: [{ id: "step1", skill: "" }] } },
  },
  prompt: { about: t("Asks a model, from a template."), header: { prompt: {} } },
  instructions: { about: t("Tells a model how to do something."), header: {} },
  script: {
    about: t("Runs Python or JavaScript in a sandbox."),
    header: {},
    files: { "run.py": "def run() -> dict:\n    return {}\n" },
  },
};

/** @param {import("../lib/route.mjs").Route} route */
export default function NewSkill({ parts: [, kind] }) {
  if (!Object.hasOwn(KINDS, kind)) {
    return html`
      <${Heading} title=${t("New skill")} up=${["#/skills", t("Skills")]} />
      <div class="cards">
        ${Object.entries(KINDS).map(
          ([name, { about }]) => html`
            <a class="card plain" href=${href(["new", name])}>
              <h2>${word(name)}</h2>
              <small>${about}</small>
            </a>
          `,
        )}
      </div>
    `;
  }
  const { header, files, about } = KINDS[kind];
  return html`
    <${Heading} title=${t("New skill")} about=${`${word(kind)} · ${about}`} up=${["#/new", t("Another kind")]} />
    <${EditorForm} key=${kind} kind=${kind} base=${{ header, body: "", files: [] }} files=${files} />
  `;
}
