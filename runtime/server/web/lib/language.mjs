import { chinese } from "./chinese.mjs";

export const language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh-CN" : "en");

/**
 * The English text is its own key, and `{name}` stands for a value.
 * @type {(english: string, values?: Record<string, string | number>) => string}
 */
export const t = (english, values = {}) =>
  (language === "en" ? english : (chinese[english] ?? english)).replace(/\{(\w+)\}/g, (whole, name) =>
    String(values[name] ?? whole),
  );

export function switchLanguage() {
  localStorage.setItem("language", language === "en" ? "zh-CN" : "en");
  location.reload();
}
