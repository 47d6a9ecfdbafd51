// The call in the form, as code to copy. The token is left to the environment.

import { useState } from "preact/hooks";
import { html } from "../lib/html.mjs";
import { isObject, parse } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { Choice } from "../parts/controls.mjs";
import { Card, Code } from "../parts/display.mjs";

/** @type {(text: string) => string} */
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @type {(value: Json) => string} */
function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (isObject(value))
    return `{${Object.entries(value)
      .map((pair) => pair.map(pythonValue).join(": "))
      .join(", ")}}`;
  const json = JSON.stringify(value);
  return { true: "True", false: "False", null: "None" }[json] ?? json;
}

/** @type {Record<string, (url: string, body: string) => string>} */
const LANGUAGES = {
  curl: (url, body) => `curl ${shellWord(url)} \\
  -H "Authorization: Bearer $SKILLDECK_TOKEN" \\
  -H 'Content-Type: application/json' \\
  -d ${shellWord(body)}`,
  Python: (url, body) => `import os

import requests

reply = requests.post(
    ${pythonValue(url)},
    headers={"Authorization": f"Bearer {os.environ['SKILLDECK_TOKEN']}"},
    json=${pythonValue(parse(body))},
)
print(reply.json())`,
};

/** @param {{call: Api.Execute}} props */
export function Snippets({ call }) {
  const [chosen, setChosen] = useState("curl");
  const options = Object.keys(LANGUAGES).map((name) => [name, name]);
  return html`
    <${Card}
      title=${t("From code")}
      beside=${html`
        <${Choice} label=${t("Language")} options=${options} value=${chosen} onValue=${setChosen} />
      `}
    >
      <${Code}
        label=${chosen}
        value=${LANGUAGES[chosen](new URL("api/execute", location.href).href, JSON.stringify(call))}
      />
    <//>
  `;
}
