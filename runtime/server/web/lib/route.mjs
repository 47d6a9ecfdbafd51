// The address after `#` names the view and holds its filters.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { t } from "./language.mjs";

/** @typedef {{parts: string[], query: Record<string, string | undefined>}} Route */

const listeners = /** @type {Set<Change<Route>>} */ (new Set());
let isGuarded = false;
let isChanged = false;

/** What is half typed is in no change yet. */
const hasUnsavedWork = () => isChanged || (isGuarded && !!document.querySelector("main [aria-invalid=true]"));

/** Asks, if there is unsaved work. */
export function mayLeave() {
  if (hasUnsavedWork() && !confirm(t("Leave without saving your changes?"))) return false;
  isGuarded = isChanged = false;
  return true;
}

/** @type {(query?: Query) => string} */
export function queryOf(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}` : "";
}

/** @type {(parts: string[], query?: Query) => string} */
export const href = (parts, query) => `#/${parts.join("/")}${queryOf(query)}`;

/** @returns {Route} */
export function current() {
  const [path, ...query] = location.hash.slice(2).split("?");
  return { parts: path.split("/").filter(Boolean), query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

const announce = () => listeners.forEach((listener) => listener(current()));

/**
 * Goes there without asking about unsaved work.
 * @type {(parts: string[], query?: Query) => void}
 */
export function go(parts, query) {
  history.pushState(null, "", href(parts, query));
  announce();
}

/**
 * Changes the address without a new entry in the history.
 * @type {(changes: Query, parts?: string[]) => void}
 */
export function setQuery(changes, parts = current().parts) {
  history.replaceState(null, "", href(parts, { ...current().query, ...changes }));
  announce();
}

/** @returns {Route} */
export function useRoute() {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    listeners.add(setRoute);
    return () => void listeners.delete(setRoute);
  }, []);
  return route;
}

/** @param {boolean} isUnsaved */
export function useLeaveGuard(isUnsaved) {
  useLayoutEffect(() => {
    [isGuarded, isChanged] = [true, isUnsaved];
    return () => void (isGuarded = isChanged = false);
  });
}

/** @param {string} title */
export function useTitle(title) {
  useEffect(() => void (document.title = `${title} · Skilldeck`), [title]);
}

addEventListener("hashchange", ({ oldURL }) => {
  if (!mayLeave()) history.pushState(null, "", oldURL);
  else if (location.hash.startsWith("#token=")) location.reload();
  else announce();
});
addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
