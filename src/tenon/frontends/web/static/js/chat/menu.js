// The slash commands that match what has been typed.

import { html, useLayoutEffect, useState } from "../ui.js";

function matching(commands, text) {
  const word = text.match(/^\/([\w:-]*)$/)?.[1].toLowerCase();
  if (word === undefined) return [];
  const rank = ({ name }) => (name === word ? 0 : name.startsWith(word) ? 1 : 2);
  return commands.filter(({ name }) => name !== "!" && name.includes(word)).sort((a, b) => rank(a) - rank(b));
}

/** `take` is given a key press, and says whether it was the menu's. `field` holds the attributes of the text field. */
export function useMenu(commands, text, complete) {
  const [state, setState] = useState({});
  const { at = 0, closed } = state.text === text ? state : {};
  const found = closed ? [] : matching(commands, text);
  const pick = (name) => complete(`/${name} `);
  useLayoutEffect(() => void document.getElementById(`option-${at}`)?.scrollIntoView({ block: "nearest" }), [at]);

  function take({ key, shiftKey }) {
    if (!found.length || shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[key];
    if (step !== undefined) setState({ text, at: (at + step) % found.length });
    else if (key === "Escape") setState({ text, closed: true });
    else if (key === "Tab" || (key === "Enter" && text !== `/${found[at].name}`)) pick(found[at].name);
    else return false;
    return true;
  }

  const list =
    found.length > 0 &&
    html`<ul class="menu" id="commands" role="listbox" aria-label="Commands" tabindex="-1">
      ${found.map(
        ({ name, help }, index) =>
          html`<li id="option-${index}" role="option" aria-selected=${index === at} onClick=${() => pick(name)}>
            <code>/${name}</code><span>${help}</span>
          </li>`,
      )}
    </ul>`;
  const field = found.length ? { "aria-controls": "commands", "aria-activedescendant": `option-${at}` } : {};
  return { list, take, field };
}
