// The calls below one call, on one time axis.

import { useState } from "preact/hooks";
import { duration } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { href } from "../lib/route.mjs";
import { toneOf } from "../parts/display.mjs";
import { Statuses, isUnderWay } from "../parts/outcome.mjs";

const SHOWN_AT_FIRST = 100;

/**
 * A `Date` drops the microseconds, and many steps take less than a millisecond.
 * @type {(time: string) => number}
 */
const millisecondsOf = (time) => Date.parse(time.replace(/\.\d+/, "")) + Number(/\.\d+/.exec(time)?.[0] ?? 0) * 1000;

/** @type {(call: Api.Traced | Api.CallNode, depth: number) => {call: Api.Traced | Api.CallNode, depth: number}[]} */
const flattened = (call, depth) => [
  { call, depth },
  ...(call.children ?? []).flatMap((child) => flattened(child, depth + 1)),
];

/** @param {{root: Api.Traced}} props */
export function Waterfall({ root }) {
  const [isWhole, setWhole] = useState(false);
  const origin = millisecondsOf(root.started_at);
  const rows = flattened(root, 0).map((row) => {
    const start = Math.max(0, millisecondsOf(row.call.started_at) - origin);
    return { ...row, start, length: isUnderWay(row.call) ? Date.now() - origin - start : row.call.duration_ms };
  });
  const whole = rows.reduce((most, { start, length }) => Math.max(most, start + length), 0.001);
  const shown = rows.filter(({ call }, at) => isWhole || at < SHOWN_AT_FIRST || call.error);
  return html`
    <ol class="waterfall">
      ${shown.map(
        ({ call, depth, start, length }) => html`
          <li key=${call.execution_id}>
            <a class="cut" style=${{ paddingLeft: `${depth}rem` }} href=${href(["executions", call.execution_id])}>
              ${depth > 0 && call.step && `${call.step}: `}${call.skill}
            </a>
            <${Statuses} of=${{ ...call, mode: undefined }} />
            <span class="track">
              <span
                class=${toneOf(call.status)}
                style=${{ marginLeft: `${(start / whole) * 99}%`, width: `${(length / whole) * 99}%` }}
              />
            </span>
            <span class="figure">${duration(length)}</span>
          </li>
        `,
      )}
    </ol>
    ${
      shown.length < rows.length &&
      html`
        <div><button onClick=${() => setWhole(true)}>${t("Show all")}${" ("}${rows.length})</button></div>
      `
    }
  `;
}
