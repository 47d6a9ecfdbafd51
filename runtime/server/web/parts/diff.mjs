// Two versions side by side.

import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Badge } from "./display.mjs";
import { Empty, Message } from "./states.mjs";

/** @typedef {{number: number, text: string, isChanged: boolean}} Line */

const MAX_ROWS = 2000;

/**
 * The lines of a unified diff, old beside new. An empty pair stands between hunks.
 * @type {(unified: string) => (Line | undefined)[][]}
 */
function paired(unified) {
  const sides = /** @type {(Line | undefined)[][]} */ ([[], []]);
  let numbers = [0, 0];
  const level = (gap = 0) => (sides[0].length = sides[1].length = Math.max(sides[0].length, sides[1].length) + gap);
  for (const line of unified.split("\n").slice(2)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) numbers = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || line[0] === " ") level(hunk && sides.flat().length ? 1 : 0);
    for (const side of { "-": [0], "+": [1], " ": [0, 1] }[line[0]] ?? []) {
      sides[side].push({ number: numbers[side]++, text: line.slice(1), isChanged: line[0] !== " " });
    }
  }
  return Array.from({ length: level() }, (_, at) => [sides[0][at], sides[1][at]]);
}

/** @param {{file: Api.FileChange, heads: string[]}} props */
function FileDiff({ file, heads }) {
  const rows = paired(file.diff ?? "");
  /** @type {(line: Line | undefined, side: number) => View} */
  const cells = (line, side) => html`
    <td class="line">${line?.number}</td>
    <td class=${line?.isChanged ? ["old", "new"][side] : undefined}>
      ${
        line?.isChanged
          ? html`
              <${side ? "ins" : "del"}>${line.text}<//>
            `
          : line?.text
      }
    </td>
  `;
  return html`
    <div class="diff">
      <header>
        <code>${file.path}</code>
        ${" "}
        <${Badge} of=${file.change} />
      </header>
      ${
        file.diff === null
          ? html`
              <small>${t("It is binary, or too large to compare.")}</small>
            `
          : html`
              <table aria-label=${file.path}>
                <colgroup>
                  <col class="line" />
                  <col />
                  <col class="line" />
                  <col />
                </colgroup>
                <thead>
                  <tr>
                    ${heads.map(
                      (head) => html`
                        <th colspan="2">${head}</th>
                      `,
                    )}
                  </tr>
                </thead>
                <tbody>
                  ${rows.slice(0, MAX_ROWS).map(
                    (row) => html`
                      <tr>${row.map(cells)}</tr>
                    `,
                  )}
                </tbody>
              </table>
            `
      }
      ${
        rows.length > MAX_ROWS &&
        html`
          <small class="bad">${t("{count} more lines are not shown.", { count: rows.length - MAX_ROWS })}</small>
        `
      }
    </div>
  `;
}

/** @param {{diff: Api.Diff}} props */
export function Diff({ diff }) {
  if (!diff.files.length)
    return html`
      <${Empty} title=${t("No differences")} />
    `;
  const name = (/** @type {number} */ number) => t("Version {number}", { number });
  const heads = [diff.from ? name(diff.from) : t("Nothing"), diff.to ? name(diff.to) : t("Your edit")];
  return html`
    ${
      diff.breaking &&
      html`
        <div class="callout warn">
          <strong>${t("This can break callers")}</strong>
          <ul>
            ${diff.fields.map(
              ({ field, breaking }) =>
                breaking &&
                html`
                  <li>
                    <code>${field}</code>
                    ${": "}
                    <${Message} text=${breaking} />
                  </li>
                `,
            )}
          </ul>
        </div>
      `
    }
    ${diff.files.map(
      (file) => html`
        <${FileDiff} file=${file} heads=${heads} />
      `,
    )}
  `;
}
