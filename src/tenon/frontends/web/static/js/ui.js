// Preact, and the few hooks of our own. A value put into an `html` template is always text, never markup.

import htm from "../vendor/htm.min.js";
import { useEffect, useLayoutEffect, useState } from "../vendor/hooks.min.js";
import { h } from "../vendor/preact.min.js";

export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.min.js";
export { render } from "../vendor/preact.min.js";
export const html = htm.bind(h);

/** A value that several components share. `use` is the hook that follows it. */
export function shared(value) {
  const listeners = new Set();
  function watch(listener) {
    listeners.add(listener);
    return () => listeners.delete(listener);
  }
  return {
    watch,
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener(next);
    },
    use() {
      const [, follow] = useState(value);
      useLayoutEffect(() => {
        follow(value);
        return watch(follow);
      }, []);
      return value;
    },
  };
}

/** `value`, once it has stopped changing. */
export function useSettled(value, milliseconds = 150) {
  const [settled, settle] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => settle(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function useTitle(title) {
  useEffect(() => void (document.title = title ? `${title} · Tenon` : "Tenon"), [title]);
}
