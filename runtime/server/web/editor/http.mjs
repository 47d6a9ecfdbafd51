import { html } from "../lib/html.mjs";
import { inner, isObject } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { Field, Input, Select } from "../parts/controls.mjs";
import { Card } from "../parts/display.mjs";
import { Pairs, ValueInput } from "./rows.mjs";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];

/** @param {import("./editor.mjs").Part} part */
export function HttpForm({ draft }) {
  const { value, onValue } = draft.bind("http");
  const http = { value: typeof value === "string" ? { url: value } : value, onValue };
  const [body, method] = [inner(http, "body"), inner(http, "method")];
  const secrets = [draft.get("secrets") ?? []].flat().map((name) => `secrets.${name.replace("?", "")}`);
  const suggestions = [...Object.keys(draft.get("parameters")?.properties ?? {}), ...secrets].map(
    (name) => `{{ ${name} }}`,
  );
  const verb = method.value?.toUpperCase() ?? (body.value === undefined ? "GET" : "POST");
  return html`
    <${Card} title=${t("Request")}>
      <div class="fields">
        <div class="request wide">
          <${Field} label=${t("Method")}>
            <${Select} options=${METHODS.map((name) => [name, name])} value=${verb} onValue=${method.onValue} />
          <//>
          <${Field}
            label=${t("Address")}
            hint=${t("Write {{ name }} where a parameter goes. Parameters that you do not place are sent as the query or the body.")}
          >
            <${Input}
              required
              class="code"
              placeholder="https://api.example.com/orders/{{ order_id }}"
              ...${inner(http, "url")}
            />
          <//>
        </div>
        <${Pairs}
          label=${t("Query")}
          adding=${t("Add to the query")}
          isText
          suggestions=${suggestions}
          ...${inner(http, "query")}
        />
        <${Pairs}
          label=${t("Headers")}
          adding=${t("Add a header")}
          isText
          suggestions=${suggestions}
          ...${inner(http, "headers")}
        />
        ${
          (body.value !== undefined || !["GET", "HEAD"].includes(verb)) &&
          (isObject(body.value ?? {})
            ? html`
                <${Pairs} label=${t("Body")} adding=${t("Add to the body")} suggestions=${suggestions} ...${body} />
              `
            : html`
                <${Field} wide label=${t("Body")}>
                  <${ValueInput} rows=${6} isText=${typeof body.value === "string"} suggestions=${[]} ...${body} />
                <//>
              `)
        }
        <${Field} label=${t("Result")} hint=${t("Left empty, it is the whole reply.")}>
          <${ValueInput} placeholder="{{ reply.data }}" suggestions=${[]} ...${inner(http, "result")} />
        <//>
        <${Field} label=${t("Test address")} hint=${t("Where a skill that writes goes in test mode.")}>
          <${Input} class="code" ...${inner(http, "test_url")} />
        <//>
      </div>
    <//>
  `;
}
