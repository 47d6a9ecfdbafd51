import { useEffect, useRef } from "preact/hooks";
import { moment, period } from "../lib/format.mjs";
import { html } from "../lib/html.mjs";
import { t } from "../lib/language.mjs";
import { Empty } from "./states.mjs";

/** @typedef {{label: string, colour: string, of: (point: Api.Point) => number | null}} Line */
/** @typedef {{series: Api.Series, lines: Line[], format: import("../lib/format.mjs").Format, isShare?: boolean}} Props */

const HEIGHT = 200;

/** @type {(props: Props) => View} */
export const TimeChart = (props) =>
  props.series.points.some((point) => point.calls)
    ? html`
        <${Plot} ...${props} />
      `
    : html`
        <${Empty} title=${t("No calls in this period")} />
      `;

/** @param {Props} props */
function Plot({ series, lines, format, isShare }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    const element = /** @type {HTMLElement} */ (box.current);
    const drawn = draw(element, { series, lines, format, isShare });
    const resized = new ResizeObserver(() =>
      drawn.then((plot) => plot.setSize({ width: element.clientWidth, height: HEIGHT })),
    );
    const recolour = () => drawn.then((plot) => plot.redraw(false));
    resized.observe(element);
    addEventListener("themechange", recolour);
    return () => {
      resized.disconnect();
      removeEventListener("themechange", recolour);
      void drawn.then((plot) => plot.destroy());
    };
  }, [series]);
  const last = series.points.findLast((point) => point.calls);
  const summary = lines.map((line) => `${line.label}: ${format(last && line.of(last))}`).join(", ");
  return html`
    <div class="plot" ref=${box} role="img" aria-label=${t("A chart over time. Latest: {summary}", { summary })} />
  `;
}

/** @type {(element: HTMLElement, props: Props) => Promise<import("uplot")>} */
async function draw(element, { series: { step, points }, lines, format, isShare }) {
  const { default: Chart } = await import("uplot");
  /** @type {(name: string) => () => string} */
  const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);
  const axis = { stroke: colour("--muted"), ticks: { show: false }, grid: { stroke: colour("--rule"), width: 1 } };
  /** @type {import("uplot").Options} */
  const options = {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 20, 0, 0],
    cursor: { y: false, drag: { x: false } },
    tzDate: step === "day" ? (seconds) => Chart.tzDate(new Date(seconds * 1000), "Etc/UTC") : undefined,
    scales: {
      y: {
        range: (_, least, most) => (isShare ? [Math.min(0.9, Math.floor(least * 10) / 10), 1] : [0, most * 1.1 || 1]),
      },
    },
    axes: [
      {
        ...axis,
        size: 30,
        space: 70,
        grid: { show: false },
        values: (_, times) => times.map((time) => period(time * 1000, step)),
        ...(step === "day" && { incrs: [1, 2, 7, 14, 30].map((days) => days * 86400) }),
      },
      { ...axis, size: 60, values: (_, values) => values.map(format) },
    ],
    series: [
      { label: t("Time"), value: (_, time) => (time ? moment(new Date(time * 1000).toISOString()) : "–") },
      ...lines.map((line) => ({
        label: line.label,
        stroke: colour(line.colour),
        width: 2,
        points: {
          show: true,
          size: points.filter((point) => point.calls).length > 2 ? 4 : 9,
          fill: colour(line.colour),
        },
        value: (/** @type {unknown} */ _, /** @type {number} */ value) => format(value),
      })),
    ],
  };
  return new Chart(
    options,
    [points.map((point) => Date.parse(point.start) / 1000), ...lines.map((line) => points.map(line.of))],
    element,
  );
}
