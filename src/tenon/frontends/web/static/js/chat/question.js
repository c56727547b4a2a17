// An approval, a choice, or a request for text.

import { IconButton } from "../icons.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";
import { Detail } from "./details.js";

const isField = (node) => node.matches("input, textarea");
const isBareDigit = ({ key, target, ctrlKey, metaKey, altKey }) =>
  /^[1-9]$/.test(key) && !(ctrlKey || metaKey || altKey || isField(target));
/** A digit answers only after the question has been in view, and typing has paused, for this long. */
const PAUSE_MS = 500;
const REFUSAL = "No, and tell the model why";

export function Question({ question, answer }) {
  const { id, kind, text, choices, details, other, agent } = question;
  const form = useRef();
  const quietSince = useRef(performance.now());
  const approval = kind === "approval";
  const numbered = approval || question.one_key;
  const typed = () => form.current.elements.text?.value ?? "";
  const [refusing, setRefusing] = useState(false);

  function choose(choice) {
    if (approval && choice === "no" && !refusing && !typed().trim()) {
      setRefusing(true);
      form.current.elements.text.focus();
    } else answer({ id, choice, text: approval ? typed() : "" });
  }

  // Keys that were meant for the prompt must never approve anything, so a half-written prompt keeps the focus.
  useLayoutEffect(() => {
    if (isField(document.activeElement) && document.activeElement.value) return;
    (choices.length ? form.current : form.current.elements.text).focus({ preventScroll: true });
  }, []);

  function onKeyDown(event) {
    if (event.key === "Escape") {
      event.stopPropagation();
      answer({ id });
    } else if (numbered && isBareDigit(event) && choices[event.key - 1]) {
      event.preventDefault();
      if (event.timeStamp - quietSince.current > PAUSE_MS) choose(choices[event.key - 1].id);
      else quietSince.current = event.timeStamp;
    } else if (event.key.length === 1) {
      quietSince.current = event.timeStamp;
    } else if (["ArrowDown", "ArrowUp"].includes(event.key) && !event.target.matches("textarea, .lines, .table")) {
      event.preventDefault();
      const stops = [...form.current.querySelectorAll(".choices button, input")];
      const at = stops.indexOf(event.target);
      stops.at(event.key === "ArrowDown" ? (at + 1) % stops.length : Math.max(at, 0) - 1).focus();
    }
  }

  function onSubmit(event) {
    event.preventDefault();
    if (refusing || typed().trim()) answer({ id, choice: approval ? "no" : null, text: typed() });
  }

  const note = refusing ? "Why not? Enter refuses, with or without a reason" : "A note for the model; Enter refuses with it";
  const hint = approval ? note : other ? "Or type an answer" : "Your answer";
  const field = { name: "text", "aria-label": hint, placeholder: hint, autocomplete: "off" };
  const start = choices.length ? "" : question.default;
  return html`<form class="question" ref=${form} tabindex="-1" aria-label=${text} ...${{ onKeyDown, onSubmit }}>
    <header>
      <p>${agent && html`<span class="tag">${agent}</span>`}${text}</p>
      <${IconButton} icon="cross" label="Dismiss" onClick=${() => answer({ id })} />
    </header>
    ${details.map((detail) => html`<${Detail} detail=${detail} />`)}
    ${choices.length > 0 &&
    html`<div class="choices">
      ${choices.map((choice, at) => {
        const first = approval ? at === 0 : choice.id === question.default;
        const onClick = ({ detail: clicks }) => clicks > 1 || choose(choice.id); // a double click answers one question
        const key = numbered && at < 9 ? at + 1 : undefined;
        return html`<button type="button" class=${first ? "primary" : ""} aria-keyshortcuts=${key} onClick=${onClick}>
          ${key && html`<kbd aria-hidden="true">${key}</kbd>`}${approval && choice.id === "no" ? REFUSAL : choice.label}
        </button>`;
      })}
    </div>`}
    ${(approval || other || !choices.length) &&
    html`<div class="typed">
      ${kind === "edit"
        ? html`<textarea ...${field} rows="12" defaultValue=${start} />`
        : html`<input ...${field} type=${kind === "secret" ? "password" : "text"} defaultValue=${start} />`}
      ${!approval && html`<button class=${choices.length ? "" : "primary"}>Answer</button>`}
    </div>`}
  </form>`;
}
