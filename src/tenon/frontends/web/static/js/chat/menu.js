// The slash commands, or the paths after an `@`, that match what has been typed.
import { useData, withQuery } from "../api.js";
import { html, useLayoutEffect, useState } from "../ui.js";
import { draftOf } from "./drafts.js";

const MAX_PATHS = 50;
const MENTION = /(?<![\w.@/-])@("[^"\n]{0,199}|[^\s"]{0,200})$/;

/** An option's `value` takes the place of the `typed` characters before the cursor. */
function commandOptions(commands, text) {
  const word = text.match(/^\/([\w:-]*)$/)?.[1].toLowerCase();
  if (word === undefined) return [];
  const rank = ({ name }) => (name === word ? 0 : name.startsWith(word) ? 1 : 2);
  return commands
    .filter(({ name }) => name !== "!" && name.includes(word))
    .sort((a, b) => rank(a) - rank(b))
    .map(({ name, help }) => ({ label: `/${name}`, help, value: `/${name} `, typed: text, sure: true }));
}

/** A folder is left open, so that completion goes on inside it. */
function usePathOptions(id, before) {
  const typed = before.match(MENTION)?.[1];
  const query = typed?.replace(/^"/, "");
  const path = typed === undefined ? null : withQuery(`/sessions/${id}/paths`, { q: query });
  const answer = useData(path);
  if (!path || answer.path !== path) return [];
  return answer.data.paths.slice(0, MAX_PATHS).map((name) => {
    const quote = name.includes(" ") ? '"' : "";
    const value = name.endsWith("/") ? quote + name : `${quote}${name}${quote} `;
    return { label: name, value, typed, sure: name.toLowerCase().includes(query.toLowerCase()) };
  });
}

/** `take` is given a key press, and says whether it was the menu's. `field` holds the attributes of the text field. */
export function useMenu(id, commands, text, field) {
  const [state, setState] = useState({});
  const { at = 0, closed, moved } = state.text === text ? state : {};
  const cursor = field.current?.value === text ? field.current.selectionStart : text.length;
  const paths = usePathOptions(id, text.slice(0, cursor));
  const found = closed ? [] : [...commandOptions(commands, text), ...paths];
  useLayoutEffect(() => void document.getElementById(`option-${at}`)?.scrollIntoView({ block: "nearest" }), [at]);

  function pick({ value, typed }) {
    const end = typed === text ? text.length : cursor;
    field.current.focus();
    field.current.setRangeText(value, end - typed.length, end, "end");
    draftOf(id).text.set(field.current.value);
  }

  function take({ key, shiftKey }) {
    if (!found.length || shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[key];
    const option = found[at];
    const enterPicks = (moved || option.sure) && option.typed !== option.label;
    if (step !== undefined) setState({ text, at: (at + step) % found.length, moved: true });
    else if (key === "Escape") setState({ text, closed: true });
    else if (key === "Tab" || (key === "Enter" && enterPicks)) pick(option);
    else return false;
    return true;
  }

  const list =
    found.length > 0 &&
    html`<ul class="menu" id="options" role="listbox" aria-label=${paths.length ? "Paths" : "Commands"} tabindex="-1">
      ${found.map(
        (option, index) =>
          html`<li id="option-${index}" role="option" aria-selected=${index === at} onClick=${() => pick(option)}>
            <code>${option.label}</code><span>${option.help}</span>
          </li>`,
      )}
    </ul>`;
  const attributes = found.length ? { "aria-controls": "options", "aria-activedescendant": `option-${at}` } : {};
  return { list, take, field: attributes };
}
