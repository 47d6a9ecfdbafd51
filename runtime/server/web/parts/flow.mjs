// A picture of a workflow: its steps in order, and a curve from each to the later steps that use it.

import { html } from "../lib/html.mjs";
import { asText } from "../lib/json.mjs";
import { t } from "../lib/language.mjs";
import { word } from "../lib/words.mjs";
import { toneOf } from "./display.mjs";

const [WIDTH, HEIGHT, GAP, MARGIN] = [230, 52, 24, 60];

/** @type {(workflow: Json) => Fields[]} */
export const stepsOf = (workflow) => (Array.isArray(workflow) ? workflow : (workflow?.steps ?? []));

/** @type {(step: Fields, at: number) => string} */
export const idOf = (step, at) => step.id ?? `step${at + 1}`;

/** @type {(id: string) => RegExp} */
export const mentionOf = (id) =>
  new RegExp(`(?<![\\p{L}\\p{N}_.])${id.replace(/[^\p{L}\p{N}_]/gu, ".")}(?=\\.(?:output|status|error|results))`, "gu");

/**
 * `statuses` are by step id, and `next` is the step at which a debugger waits.
 * @param {{steps: Fields[], statuses?: Record<string, string>, next?: string}} props
 */
export function Flow({ steps, statuses = {}, next }) {
  const top = (/** @type {number} */ at) => 2 + at * (HEIGHT + GAP);
  const texts = steps.map(asText);
  /** @type {(step: Fields, at: number) => View} */
  const node = (step, at) => {
    const id = idOf(step, at);
    const does = step.skill ?? ("return" in step ? t("Finish") : t("A value"));
    const notes = [
      id,
      step.if !== undefined && t("if…"),
      step.for_each !== undefined && t("for each"),
      statuses[id] && word(statuses[id]),
    ];
    return html`
      <g class=${`${toneOf(statuses[id])} ${id === next ? "next" : ""}`} transform=${`translate(2 ${top(at)})`}>
        ${
          at > 0 &&
          html`
            <path class="arrow" d=${`M${WIDTH / 2} ${-GAP}v${GAP - 2}m-4-6 4 6 4-6`} />
          `
        }
        <rect width=${WIDTH} height=${HEIGHT} rx="8" stroke-dasharray=${step.if === undefined ? undefined : "5 3"} />
        <svg width=${WIDTH - 8}>
          <text x="12" y="22">${does || "…"}</text>
          <text class="note" x="12" y="40">${notes.filter(Boolean).join(" · ")}</text>
        </svg>
      </g>
    `;
  };
  /** @type {(step: Fields, from: number) => View} */
  const uses = (step, from) => {
    const mention = mentionOf(idOf(step, from));
    return texts.map((text, to) => {
      const [start, end, reach] = [
        top(from) + HEIGHT / 2 + 6,
        top(to) + HEIGHT / 2 - 6,
        WIDTH + Math.min(MARGIN, 16 + 16 * (to - from)),
      ];
      return (
        to > from &&
        text.search(mention) >= 0 &&
        html`
          <path
            class="use"
            d=${`M${WIDTH + 2} ${start}C${reach} ${start} ${reach} ${end} ${WIDTH + 4} ${end}m6-4-6 4 6 4`}
          />
        `
      );
    });
  };
  return html`
    <svg
      class="flow"
      viewBox=${`0 0 ${WIDTH + MARGIN} ${Math.max(0, top(steps.length) - GAP + 2)}`}
      role="img"
      aria-label=${t("The flow: {steps}", { steps: steps.map((step, at) => step.skill ?? idOf(step, at)).join(" → ") })}
    >
      ${steps.map(uses)}${steps.map(node)}
    </svg>
  `;
}
