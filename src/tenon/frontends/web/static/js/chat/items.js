// One thing in the transcript.

import { sentence } from "../format.js";
import { Icon } from "../icons.js";
import { Code, Markdown } from "../markdown.js";
import { html, useMemo, useState } from "../ui.js";
import { Detail, Plain } from "./details.js";
import { Result } from "./receipt.js";

const MARKS = { ok: "check", error: "cross", refused: "dash", uncertain: "doubt" };

const Agent = ({ item }) => item.agent && html`<span class="tag">${item.agent}</span>`;

/** Its content is drawn only while it is open. It follows `usually` until the user has chosen. */
function Fold({ kind, usually = false, summary, children }) {
  const [chosen, choose] = useState();
  const open = Boolean(children) && (chosen ?? usually);
  return html`<div class="fold ${kind}">
    <button class="summary" aria-expanded=${open} disabled=${!children} onClick=${() => choose(!open)}>
      ${summary}${children && html`<${Icon} name="chevron" />`}
    </button>
    ${open && html`<div class="body">${children}</div>`}
  </div>`;
}

function Aside({ item, label }) {
  const summary = html`<${Agent} item=${item} /><span class=${item.open ? "pulse" : ""}>${label}</span>`;
  return html`<${Fold} kind="aside" summary=${summary}><${Markdown} text=${item.text} /><//>`;
}

const Mark = ({ status }) =>
  status
    ? html`<span class="mark ${status}" role="img" aria-label=${status}><${Icon} name=${MARKS[status]} /></span>`
    : html`<span class="spinner" role="img" aria-label="running" />`;

function Call({ item }) {
  const { name, title, status, open, detail, text } = item;
  const drawn = detail && detail.type !== "ran";
  const summary = html`<${Agent} item=${item} /><${Mark} status=${open ? null : status} />
    <b>${name}</b><code title=${title}>${title}</code><span class="outcome">${item.summary}</span>`;
  const output = text.trim() && html`<div class="output" tabindex="0"><${Plain} text=${text} /></div>`;
  const body = drawn ? html`<${Detail} detail=${detail} bare />` : output;
  return html`<${Fold} kind="call" usually=${Boolean(open || drawn)} summary=${summary}>${body}<//>`;
}

function Prompt({ item }) {
  if (item.agent) return html`<${Aside} item=${item} label="Task" />`;
  return html`<div class="prompt">
    ${item.steer && html`<small>Steering</small>`}
    ${item.text && html`<p>${item.text}</p>`}
    ${item.attachments?.map((label) => html`<span class="chip"><${Icon} name="attach" /><span>${label}</span></span>`)}
  </div>`;
}

function Reply({ item }) {
  if (!item.text.trim()) return null;
  if (item.agent) return html`<${Aside} item=${item} label="Reply" />`;
  return html`<div class="reply"><${Markdown} text=${item.text} /></div>`;
}

/** Where `/copy` finds no clipboard, it hands over the text, which is shown with a button that copies it. */
function Shown({ item: { detail, data } }) {
  const text = data?.clipboard;
  if (text) return html`<div class="markdown"><${Code} token=${{ text, raw: text }} /></div>`;
  return html`<div class="shown"><${Detail} detail=${detail} /></div>`;
}

const KINDS = {
  prompt: Prompt,
  reply: Reply,
  call: Call,
  result: Result,
  thought: ({ item }) => html`<${Aside} item=${item} label=${item.open ? "Thinking" : "Reasoning"} />`,
  command: ({ item }) => html`<div class="prompt command"><p>${item.text}</p></div>`,
  notice: ({ item }) => html`<p class="notice ${item.level}"><${Agent} item=${item} />${sentence(item.text)}</p>`,
  shown: Shown,
};

export const Item = (props) => useMemo(() => html`<${KINDS[props.item.type]} ...${props} />`, [props.item, props.undo]);
