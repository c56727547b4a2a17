// What lies over the page: messages about failures, and dialogs.

import { sentence } from "./format.js";
import { IconButton } from "./icons.js";
import { html, shared, useLayoutEffect, useRef, useState } from "./ui.js";

const MESSAGE_MILLISECONDS = 10_000;
const messages = shared([]);

export function complain(error) {
  const message = { text: error.message };
  messages.set([...messages.get().filter(({ text }) => text !== message.text), message]);
  setTimeout(() => dismiss(message), MESSAGE_MILLISECONDS);
}

const dismiss = (message) => messages.set(messages.get().filter((each) => each !== message));

export const Messages = () =>
  html`<div class="messages" role="alert">
    ${messages.use().map(
      (message) =>
        html`<div>
          <span>${sentence(message.text)}</span>
          <${IconButton} icon="cross" label="Dismiss" onClick=${() => dismiss(message)} />
        </div>`,
    )}
  </div>`;

export const Failure = ({ error }) =>
  error && html`<p class="notice error" role="alert">${sentence(error.message)}</p>`;

/** A form in a modal dialog. It closes once `submit` has taken the fields, and shows the error if that rejects. */
export function Dialog({ title, action = "Save", danger, submit, close, children }) {
  const dialog = useRef();
  const [state, setState] = useState({});
  useLayoutEffect(() => dialog.current.showModal(), []);

  function onSubmit(event) {
    event.preventDefault();
    setState({ busy: true });
    submit(Object.fromEntries(new FormData(event.target))).then(
      () => dialog.current?.close(),
      (error) => setState({ error }),
    );
  }

  return html`<dialog ref=${dialog} onClose=${close} aria-label=${title}>
    <form onSubmit=${onSubmit}>
      <h2>${title}</h2>
      ${children}
      <${Failure} error=${state.error} />
      <div class="buttons">
        <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
        <button class=${danger ? "danger" : "primary"} disabled=${state.busy}>${action}</button>
      </div>
    </form>
  </dialog>`;
}
