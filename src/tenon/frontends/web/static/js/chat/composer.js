// Where the user writes: the prompt and its attachments, the model and the mode, and send or stop.

import { useData } from "../api.js";
import { count, dollars } from "../format.js";
import { IconButton } from "../icons.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";
import { Attachments, attachFile, attached, detach } from "./attachments.js";
import { useMenu } from "./menu.js";

const MAX_DRAFT_CHARACTERS = 1_000_000;

/** The text outlives a reload, unless it is too long for the browser to keep. */
function useDraft(id) {
  const [text, setText] = useState(sessionStorage.getItem(`draft ${id}`) ?? "");
  function change(next) {
    setText(next);
    sessionStorage.removeItem(`draft ${id}`);
    if (next && next.length <= MAX_DRAFT_CHARACTERS) sessionStorage.setItem(`draft ${id}`, next);
  }
  return [text, change];
}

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

/** `send` resolves to whether the server took the command. */
export function Composer({ id, status, asking, send }) {
  const [text, setText] = useDraft(id);
  const { commands = [], modes = [status.mode] } = useData(`/sessions/${id}/commands`, status.busy).data ?? {};
  const files = attached.use();
  const [field, picker, latest] = [useRef(), useRef(), useRef()];
  latest.current = text;
  const menu = useMenu(commands, text, (completed) => (setText(completed), field.current.focus()));
  const usage = commands.find(({ name }) => text.startsWith(`/${name} `));
  const ready = (text.trim() || files.length > 0) && files.every(({ parts }) => parts);

  useLayoutEffect(() => void (asking || field.current.focus()), []);
  useLayoutEffect(() => {
    if (!asking && document.activeElement === document.body) field.current.focus();
  }, [asking]);
  useLayoutEffect(() => fit(field.current), [text]);

  async function submit(event) {
    event.preventDefault();
    if (!ready) return;
    const going = usage || commands.some(({ name }) => text.trim() === `/${name}`) ? [] : files;
    const attachments = going.flatMap(({ parts }) => parts);
    const steering = status.busy && !going.length;
    setText("");
    detach(...going);
    if (await send(steering ? { type: "steer", text } : { type: "prompt", text, attachments })) return;
    setText(text + latest.current);
    attached.set([...going, ...attached.get()]);
  }

  function onKeyDown(event) {
    if (event.isComposing) return;
    if (menu.take(event)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.key === "Enter" && !event.shiftKey) submit(event);
  }

  function onPaste(event) {
    if (!event.clipboardData.types.includes("text/plain")) [...event.clipboardData.files].forEach(attachFile);
  }

  function onPick({ target }) {
    [...target.files].forEach(attachFile);
    target.value = "";
  }

  const run = (text) => send({ type: "prompt", text });
  const onMode = ({ target }) => run(`/mode ${target.value}`);
  const stop = () => send({ type: "interrupt" }).then(() => field.current?.focus());
  return html`<form class="composer" onSubmit=${submit}>
    ${menu.list} ${usage?.usage && html`<p class="usage"><code>/${usage.name} ${usage.usage}</code></p>`}
    <${Attachments} list=${files} />
    <textarea
      ref=${field}
      rows="1"
      aria-label="Prompt"
      placeholder=${status.busy ? "Steer it while it works" : "Ask for a change, or type /"}
      value=${text}
      onInput=${({ target }) => setText(target.value)}
      onKeyDown=${onKeyDown}
      onPaste=${onPaste}
      ...${menu.field}
    />
    <div class="controls">
      <input ref=${picker} type="file" multiple hidden onChange=${onPick} />
      <${IconButton} icon="attach" label="Attach files" onClick=${() => picker.current.click()} />
      <button type="button" class="quiet model" title="Change the model" onClick=${() => run("/model")}>
        <span>${status.model ?? "Choose a model"}</span>
      </button>
      <select class="quiet ${status.mode}" aria-label="Mode" value=${status.mode} onChange=${onMode}>
        ${modes.map((mode) => html`<option value=${mode}>${mode}</option>`)}
      </select>
      <${Meter} status=${status} />
      ${status.busy && html`<${IconButton} class="square" icon="stop" label="Stop" onClick=${stop} />`}
      ${(!status.busy || ready) &&
      html`<${IconButton} type="submit" class="primary square" icon="send" label="Send" disabled=${!ready} />`}
    </div>
  </form>`;
}
