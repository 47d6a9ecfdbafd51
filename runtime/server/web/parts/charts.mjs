// Charts that need no library.

import { number, percent } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { word } from "../lib/words.mjs";

/** @type {(props: {of?: Api.Standing}) => View} */
export const Health = ({ of }) =>
  of?.health
    ? html`
        <span class="health" title=${word(of.health.light)}>
          <span class=${`light ${of.health.light}`} role="img" aria-label=${word(of.health.light)} />
          ${percent(of.success_rate)}
        </span>
      `
    : html`
        <span class="health muted">
          <span class="light" />
          ${t("No calls")}
        </span>
      `;

/**
 * Calls a day, with the failures at the foot of each bar.
 * @param {{points?: Api.Point[]}} props
 */
export function Sparkline({ points = [] }) {
  const most = Math.max(1, ...points.map((point) => point.calls));
  /** @type {(count: number, at: number, style: string, least: number) => View} */
  const bar = (count, at, style, least) => {
    const height = Math.max(least, (count / most) * 20);
    return html`
      <rect class=${style} x=${at * 9} y=${20 - height} width="7" height=${height} rx="1" />
    `;
  };
  const label = t("Calls on each of the last 7 days: {counts}", {
    counts: points.map((point) => point.calls).join(", "),
  });
  return html`
    <svg class="sparkline" viewBox="0 0 61 20" role="img" aria-label=${label}>
      <title>${label}</title>
      ${points.map((point, at) => [bar(point.calls, at, point.calls ? "calls" : "none", 1.5), bar(point.failures, at, "failures", 0)])}
    </svg>
  `;
}

/**
 * `length` is from 0 to 1.
 * @type {(props: {rows: {label: View, length: number, text: View, tone?: string}[]}) => View}
 */
export const Bars = ({ rows }) => html`
  <ul class="bars">
    ${rows.map(
      ({ label, length, text, tone }) => html`
        <li>
          <span class="cut">${label}</span>
          <span class="track"><span class=${tone} style=${{ width: `${Math.max(0, length) * 100}%` }} /></span>
          <span class="figure">${text}</span>
        </li>
      `,
    )}
  </ul>
`;

/**
 * A table of counts, shaded by size. In a confusion plot each row is shaded by its own total, and the diagonal is right.
 * @param {{label: string, columns: string[], rows: {label: string, counts: number[]}[], isConfusion?: boolean}} props
 */
export function HeatMap({ label, columns, rows, isConfusion }) {
  const most = Math.max(1, ...rows.map((row) => Math.max(...row.counts)));
  const everyNth = isConfusion ? 1 : Math.ceil(columns.length / 8);
  /** @type {(row: (typeof rows)[number], down: number) => View} */
  const line = (row, down) => {
    const whole = isConfusion ? row.counts.reduce((a, b) => a + b, 0) : most;
    return html`
      <tr>
        <th scope="row" title=${row.label}>${row.label}</th>
        ${row.counts.map(
          (count, across) => html`
            <td
              class=${isConfusion && across !== down ? "wrong" : undefined}
              title=${`${row.label} · ${columns[across]}: ${number(count)}`}
              style=${{ "--heat": `${count ? 12 + (count / whole) * (isConfusion ? 38 : 88) : 0}%` }}
            >
              <span>${count || ""}</span>
            </td>
          `,
        )}
      </tr>
    `;
  };
  return html`
    <div class="scroll" tabindex="0">
      <table class=${isConfusion ? "heat confusion" : "heat"} aria-label=${label}>
        <thead>
          <tr>
            <td />
            ${columns.map(
              (column, at) => html`
                <th scope="col"><span class=${at % everyNth ? "unseen" : undefined}>${column}</span></th>
              `,
            )}
          </tr>
        </thead>
        <tbody>${rows.map(line)}</tbody>
      </table>
    </div>
  `;
}
