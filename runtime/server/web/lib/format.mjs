import { language, t } from "./language.mjs";

const NONE = "–";
const numbers = new Intl.NumberFormat(language, { maximumFractionDigits: 4 });
const rounded = new Intl.NumberFormat(language, { maximumSignificantDigits: 3 });
const shares = new Intl.NumberFormat(language, { style: "percent", maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat(language, { style: "short" });
const moments = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium", hour12: false });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @typedef {(value: number | null | undefined) => string} Format */

/** @type {Format} */
export const number = (value) => (value == null ? NONE : numbers.format(value));

/**
 * Anything short of the whole is never rounded up to 100%.
 * @type {Format}
 */
export const percent = (share) => (share == null ? NONE : shares.format(share < 1 ? Math.min(share, 0.999) : share));

/** @type {Format} */
export const duration = (ms) =>
  ms == null ? NONE : ms < 1000 ? `${rounded.format(ms)} ms` : `${rounded.format(ms / 1000)} s`;

/** @type {(time: string) => string} */
export const moment = (time) => moments.format(new Date(time));

/** @type {(time: string) => string} */
export function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return relative.format(Math.trunc(seconds / unit[1]), unit[0]);
  return seconds > 1 ? relative.format(Math.trunc(seconds), "second") : t("just now");
}

/**
 * Days are those of UTC, as in the statistics.
 * @type {(time: string | number, step: Api.Period) => string}
 */
export const period = (time, step) =>
  new Date(time).toLocaleString(
    language,
    step === "day"
      ? { month: "short", day: "numeric", timeZone: "UTC" }
      : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  );
