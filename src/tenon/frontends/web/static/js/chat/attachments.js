// What will go with the next prompt: files that were chosen, pasted or dropped, and pages from the side panel.

import { call, withQuery } from "../api.js";
import { Icon, IconButton } from "../icons.js";
import { complain } from "../overlays.js";
import { html } from "../ui.js";
import { draftOf } from "./drafts.js";

const MAX_FILE_BYTES = 32 * 2 ** 20;

const isSame = (one, other) => one.parts && JSON.stringify(one.parts) === JSON.stringify(other.parts);

/** What is attached already is not attached again. */
export function attach(id, added) {
  const { files } = draftOf(id);
  if (!files.get().some((each) => isSame(each, added))) files.set([...files.get(), added]);
}

export function detach(id, ...gone) {
  const { files } = draftOf(id);
  files.set(files.get().filter((each) => !gone.includes(each)));
}

export async function attachFile(id, file) {
  const { files } = draftOf(id);
  const reading = { label: file.name, parts: null };
  attach(id, reading);
  try {
    if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is too large to attach.`);
    const { attachments } = await call("POST", withQuery("/attachments", { name: file.name }), file);
    files.set(files.get().map((each) => (each === reading ? { ...each, parts: attachments } : each)));
  } catch (error) {
    detach(id, reading);
    complain(error);
  }
}

/** A part of a message that was taken back, as a file of the draft. */
export function asFile(part) {
  if (part.type === "text") part = { type: "attachment", label: "pasted text", text: part.text };
  return { label: part.label ?? part.name ?? "image", parts: [part], untrusted: part.untrusted };
}

function Chip({ id, each }) {
  const image = each.parts?.find(({ type }) => type === "image");
  return html`<li class="chip ${each.parts ? "" : "pulse"}">
    ${image
      ? html`<img src="data:${image.media_type};base64,${image.data}" alt="" />`
      : html`<${Icon} name="attach" />`}
    <span title=${each.label}>${each.label}</span>
    ${each.untrusted && html`<em>untrusted</em>`}
    <${IconButton} icon="cross" label="Remove ${each.label}" onClick=${() => detach(id, each)} />
  </li>`;
}

export function Attachments({ id }) {
  const files = draftOf(id).files.use();
  if (!files.length) return null;
  return html`<ul class="attached" aria-label="Attachments">
    ${files.map((each) => html`<${Chip} id=${id} each=${each} />`)}
  </ul>`;
}
