// Data from the server, kept fresh.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";

/**
 * Loads again when `inputs` change, and every `seconds` while the page is in view. A failed poll keeps the old data.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {number} [seconds]
 * @returns {Resource<T>}
 */
export function useResource(load, inputs, seconds) {
  const [, redraw] = useState({});
  const resource = useMemo(() => {
    let asked = 0;
    const own = {
      data: /** @type {T | undefined} */ (undefined),
      error: /** @type {Error | undefined} */ (undefined),
      isLoading: false,
      async reload() {
        const mine = ++asked;
        own.isLoading = true;
        const outcome = await load().then(
          (data) => ({ data, error: undefined }),
          (error) => ({ error }),
        );
        if (mine === asked) redraw([Object.assign(own, outcome, { isLoading: false })]);
      },
    };
    void own.reload();
    return own;
  }, inputs);
  useEffect(() => {
    if (!seconds) return;
    const timer = setInterval(() => document.hidden || resource.isLoading || resource.reload(), seconds * 1000);
    return () => clearInterval(timer);
  }, [resource, seconds]);
  return { ...resource };
}

/**
 * Keeps the rows where they are while `latest` changes. Each is updated in place, and new ones are only counted until
 * `catchUp`, or until `inputs` change.
 * @template T
 * @param {T[]} latest
 * @param {(row: T) => string} keyOf
 * @param {unknown[]} inputs
 * @returns {{rows: T[], waiting: number, catchUp: () => void}}
 */
export function useSteady(latest, keyOf, inputs) {
  const [round, setRound] = useState(0);
  const shown = useRef(new Map(/** @type {[string, T][]} */ ([])));
  useMemo(() => shown.current.clear(), [round, ...inputs]);
  const wasEmpty = shown.current.size === 0;
  let waiting = 0;
  for (const row of latest) {
    if (wasEmpty || shown.current.has(keyOf(row))) shown.current.set(keyOf(row), row);
    else waiting += 1;
  }
  return { rows: [...shown.current.values()], waiting, catchUp: () => setRound(round + 1) };
}
