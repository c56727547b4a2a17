// Numbers, times and names, in short.

import { html } from "./ui.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const HIDDEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069]/g;

export const count = (number) => compact.format(number);
export const exact = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;
export const tokensOf = (usage) => usage.input + usage.cache_read + usage.cache_write + usage.output;
export const lastPart = (path) => path.split("/").pop() || path;
const capitalised = (text) => text.replace(/^[a-z]+(?= |$)/, (word) => word[0].toUpperCase() + word.slice(1));

/** One of Tenon's own messages, with what it puts in backticks as code. */
export const sentence = (text) =>
  capitalised(text)
    .split(/`([^`\n]+)`/)
    .map((piece, at) => (at % 2 ? html`<code>${piece}</code>` : piece));

export function dollars(cost) {
  const digits = cost === 0 || cost >= 0.1 ? 2 : 4;
  return `$${cost.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function ago(time) {
  const then = new Date(time);
  const minutes = Math.floor((Date.now() - then) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  const year = then.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return then.toLocaleDateString("en", { year, month: "short", day: "numeric" });
}

/** For what the user is asked to judge: a character that would hide or reorder text is shown as its code. */
export const spelledOut = (text) => text.replace(HIDDEN, (c) => `\\u${c.charCodeAt().toString(16).padStart(4, "0")}`);

/** A prompt may still start with a path. */
export const isCommand = (text) => /^\s*(!|[/\\][\w:?-]+(\s|$))/.test(text);

/** The end of a folder's path, with as many parts as tell it from the others. */
export function shortName(path, others) {
  const ending = (each, parts) => each.split("/").slice(-parts).join("/");
  let parts = 1;
  while (others.some((other) => other !== path && ending(other, parts) === ending(path, parts))) parts += 1;
  return ending(path, parts) || path;
}
