// Where the user writes: the prompt and its attachments, the model and the mode, and send or stop.

import { useData } from "../api.js";
import { count, dollars, isCommand } from "../format.js";
import { IconButton } from "../icons.js";
import { html, useEffect, useLayoutEffect, useRef } from "../ui.js";
import { Attachments, attachFile, detach } from "./attachments.js";
import { draftOf } from "./drafts.js";
import { useMenu } from "./menu.js";

/** The form keeps its height while the field is measured, or the transcript above would lose its place. */
function fit(field) {
  field.form.style.minHeight = `${field.form.offsetHeight}px`;
  field.style.height = "0";
  field.style.height = `${field.scrollHeight}px`;
  field.form.style.minHeight = "";
}

function Meter({ status: { context_used: used, context_window: size, usage, budget } }) {
  const context = size ? `${Math.round((100 * used) / size)}% of ${count(size)}` : `${count(used)} in context`;
  const cost = usage.cost_usd && dollars(usage.cost_usd) + (budget ? ` of ${dollars(budget)}` : "");
  return html`<span class="meter">${[used && context, cost].filter(Boolean).join(" · ")}</span>`;
}

/** `say` sends a message with its files, `send` any other command, and `stop` ends the turn. */
export function Composer({ id, status, asking, say, send, stop }) {
  const draft = draftOf(id);
  const text = draft.text.use();
  const files = draft.files.use();
  const drafted = text.length + files.length > 0;
  useEffect(() => void (drafted && localStorage.setItem("chat", id)), [drafted]); // the side panel opens on it again
  const { commands = [], modes = [status.mode] } = useData(`/sessions/${id}/commands`, status.busy).data ?? {};
  const [field, picker] = [useRef(), useRef()];
  const menu = useMenu(id, commands, text, field);
  const usage = commands.find(({ name }) => text.startsWith(`/${name} `));
  const ready = (text.trim() || files.length > 0) && files.every(({ parts }) => parts);

  useLayoutEffect(() => void (asking || field.current.focus()), []);
  useLayoutEffect(() => {
    if (!asking && document.activeElement === document.body) field.current.focus();
  }, [asking]);
  useLayoutEffect(() => fit(field.current), [text]);

  function submit(event) {
    event.preventDefault();
    if (!ready) return;
    const going = isCommand(text) ? [] : files;
    draft.text.set("");
    detach(id, ...going);
    say(text, going, { later: Boolean(event.altKey) });
  }

  function onKeyDown(event) {
    if (event.isComposing) return;
    if (menu.take(event)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.key === "Enter" && !event.shiftKey) submit(event);
  }

  function onPaste(event) {
    if (!event.clipboardData.types.includes("text/plain")) [...event.clipboardData.files].forEach((file) => attachFile(id, file));
  }

  function onPick({ target }) {
    [...target.files].forEach((file) => attachFile(id, file));
    target.value = "";
  }

  const run = (text) => send({ type: "prompt", text });
  const onMode = ({ target }) => run(`/mode ${target.value}`);
  // Send and Stop take each other's place, so the second click of a double click lands on the other.
  const onSend = (event) => event.detail > 1 && event.preventDefault();
  const onStop = ({ detail: clicks }) => clicks > 1 || stop().then(() => field.current?.focus());
  return html`<form class="composer" onSubmit=${submit}>
    ${menu.list} ${usage?.usage && html`<p class="usage"><code>/${usage.name} ${usage.usage}</code></p>`}
    <${Attachments} id=${id} />
    <textarea
      ref=${field}
      rows="1"
      aria-label="Prompt"
      placeholder=${status.busy ? "Steer it, or queue with Alt+Enter" : "Ask for a change, or type /"}
      value=${text}
      onInput=${({ target }) => draft.text.set(target.value)}
      onKeyDown=${onKeyDown}
      onPaste=${onPaste}
      ...${menu.field}
    />
    <div class="controls">
      <input ref=${picker} type="file" multiple hidden onChange=${onPick} />
      <${IconButton} icon="attach" label="Attach files" onClick=${() => picker.current.click()} />
      <button type="button" class="quiet model" title="Change the model" onClick=${() => run("/model")}>
        <span>${status.badges.router ?? status.model ?? "Choose a model"}</span>
      </button>
      <select class="quiet ${status.mode}" aria-label="Mode" value=${status.mode} onChange=${onMode}>
        ${modes.map((mode) => html`<option value=${mode}>${mode}</option>`)}
      </select>
      <${Meter} status=${status} />
      ${status.busy && html`<${IconButton} class="square" icon="stop" label="Stop" onClick=${onStop} />`}
      ${(!status.busy || ready) &&
      html`<${IconButton} type="submit" class="primary square" icon="send" label="Send" disabled=${!ready} onClick=${onSend} />`}
    </div>
  </form>`;
}
