// The search field of a list, and the marking of what it found.

import { Icon } from "../icons.js";
import { html } from "../ui.js";

export const Search = ({ label, value, change }) =>
  html`<label class="search">
    <${Icon} name="search" />
    <input
      type="search"
      aria-label=${label}
      placeholder=${label}
      value=${value}
      onInput=${({ target }) => change(target.value)}
    />
  </label>`;

export function Marked({ text, query }) {
  const words = query.match(/[\p{L}\p{N}]+/gu);
  if (!words) return text;
  const pieces = text.split(new RegExp(`(?<![a-z])(${words.join("|")})`, "i"));
  return pieces.map((piece, at) => (at % 2 ? html`<mark>${piece}</mark>` : piece));
}
