// One thing in the transcript.

import { useData } from "../api.js";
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

/** What Tenon added for the model is left out. */
function outputOf({ text, note_lines: notes }) {
  return notes ? text.split("\n").slice(0, -notes).join("\n") : text;
}

function Call({ item }) {
  const { name, title, status, open, detail } = item;
  const ran = detail?.type === "ran" ? detail : {};
  const drawn = detail && detail.type !== "ran";
  const summary = html`<${Agent} item=${item} /><${Mark} status=${open ? null : status} />
    <b>${name}</b><code title=${title}>${title}</code>
    <span class="outcome ${drawn || ran.command ? "whole" : ""}" title=${item.summary}>${item.summary}</span>`;
  const text = status === "refused" ? item.summary : outputOf(item);
  const parts = [
    ran.command?.trim().includes("\n") && html`<div class="script"><${Plain} text=${ran.command} /></div>`,
    text.trim() && html`<div class="output" tabindex="0"><${Plain} text=${text} /></div>`,
    ran.diff && html`<${Detail} detail=${{ type: "diff", text: ran.diff }} />`,
  ].filter(Boolean);
  const body = drawn ? html`<${Detail} detail=${detail} bare />` : parts.length > 0 && parts;
  return html`<${Fold} kind="call" usually=${Boolean(open || drawn || ran.diff)} summary=${summary}>${body}<//>`;
}

function Picture({ session, digest, label }) {
  const { data, error } = useData(`/sessions/${session}/images/${digest}`);
  if (error) return html`<${Plain} text=${error.message} />`;
  return data && html`<img src="data:${data.media_type};base64,${data.data}" alt=${label} />`;
}

function Attached({ session, label, text = "", image }) {
  const summary = html`<${Icon} name="attach" /><span>${label}</span>`;
  return html`<${Fold} kind="attachment" summary=${summary}>
    ${image ? html`<${Picture} session=${session} digest=${image} label=${label} />` : html`<${Plain} text=${text} />`}
  <//>`;
}

function Prompt({ item }) {
  if (item.agent) return html`<${Aside} item=${item} label="Task" />`;
  return html`<div class="prompt ${item.type === "command" ? "command" : ""}">
    ${item.steer && html`<small>During the turn</small>`}
    ${item.text && html`<p>${item.text}</p>`}
    ${item.expanded && html`<${Attached} label="As the model got it" text=${item.expanded} />`}
    ${item.contents?.map((each) => html`<${Attached} session=${item.session} ...${each} />`)}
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
  command: Prompt,
  notice: ({ item }) => html`<p class="notice ${item.level}"><${Agent} item=${item} />${sentence(item.text)}</p>`,
  shown: Shown,
};

/** `undone` and `offers`, the names of its buttons, are for a result. */
export function Item(props) {
  const { item, undone, offers } = props;
  return useMemo(() => html`<${KINDS[item.type]} ...${props} />`, [item, undone, offers?.join()]);
}
