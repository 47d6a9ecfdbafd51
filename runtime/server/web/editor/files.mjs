// A skill's files, SKILL.md among them.

import { useState } from "preact/hooks";
import { path, post, request } from "../lib/api.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { useResource } from "../lib/resource.mjs";
import { Button } from "../parts/actions.mjs";
import { Choice, Input } from "../parts/controls.mjs";
import { Empty, loaded } from "../parts/states.mjs";
import { Verdict } from "./review.mjs";

const DOCUMENT = "SKILL.md";

/** @param {import("./editor.mjs").Part & {file: string}} props */
function FileText({ draft: { base, files, setFile }, file }) {
  const stored = useResource(async () => {
    if (!base.name || !(file === DOCUMENT || base.files.includes(file))) return { text: undefined, isBinary: false };
    const reply = await request("GET", path`skills/${base.name}/files/${file}`, { query: { version: base.version } });
    return { text: await reply.text(), isBinary: !reply.headers.get("Content-Type")?.startsWith("text/") };
  }, [file, base]);
  return loaded(stored, ({ text, isBinary }) => {
    /** A text area has only `\n`. @type {Change<string>} */
    const change = (typed) => {
      const own = text?.includes("\r\n") ? typed.replaceAll("\n", "\r\n") : typed;
      setFile(file, own === text ? undefined : own);
    };
    return isBinary
      ? html`
          <${Empty} title=${t("This file is not text")} />
        `
      : html`
          <${Input}
            class="code"
            aria-label=${file}
            rows=${16}
            wrap="off"
            spellcheck=${false}
            value=${(files[file] ?? text)?.replaceAll("\r\n", "\n")}
            onValue=${change}
          />
        `;
  });
}

/** @param {import("./editor.mjs").Part & {isScript: boolean}} props */
export function Files({ draft, isScript }) {
  const { base, files, edit, setFile } = draft;
  const paths = [...new Set([...base.files, ...Object.keys(files), ...(base.name ? [DOCUMENT] : [])])].filter(
    (file) => files[file] !== null,
  );
  const [wanted, setWanted] = useState(paths.find((file) => isScript && file.startsWith("run.")));
  const [added, setAdded] = useState("");
  const [validation, setValidation] = useState(/** @type {Api.Validation | undefined} */ (undefined));
  const file = paths.find((own) => own === wanted) ?? paths[0];
  const add = () => {
    if (!paths.includes(added)) setFile(added, "");
    setWanted(added);
    setAdded("");
  };
  /** @type {(event: KeyboardEvent) => void} */
  const addOnEnter = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if (added) add();
  };
  const check = async () => {
    const name = base.name ?? edit.name ?? "unnamed";
    setValidation(await post(path`skills/${name}/validate`, base.name ? edit : { ...edit, name }));
  };
  return html`
    <details class="card" open=${isScript}>
      <summary>${t("Files")}</summary>
      <div class="stack">
        ${
          file &&
          html`
            <${Choice}
              label=${t("Files")}
              options=${paths.map((own) => [own, own])}
              value=${file}
              onValue=${setWanted}
            />
            <${FileText} key=${file} draft=${draft} file=${file} />
          `
        }
        ${
          file === DOCUMENT &&
          html`
            <small>${t("A field that you change in the form takes the place of its key here.")}</small>
          `
        }
        <div class="row">
          ${
            isScript &&
            html`
              <${Button} onPress=${check}>${t("Check the signature")}<//>
            `
          }
          ${
            file &&
            file !== DOCUMENT &&
            html`
              <${Button} onPress=${() => setFile(file, base.files.includes(file) ? null : undefined)}>
                ${t("Remove {name}", { name: file })}
              <//>
            `
          }
          <${Input}
            class="code"
            aria-label=${t("Name of a new file")}
            placeholder=${t("Name of a new file")}
            value=${added}
            onValue=${setAdded}
            onKeyDown=${addOnEnter}
          />
          <button type="button" disabled=${!added} onClick=${add}>${t("Add a file")}</button>
        </div>
        <div role="status">
          ${
            validation &&
            html`
              <${Verdict} validation=${validation} />
            `
          }
        </div>
      </div>
    </details>
  `;
}
