// What will go with the next prompt: files that were chosen, pasted or dropped, and pages from the side panel.

import { call, withQuery } from "../api.js";
import { Icon, IconButton } from "../icons.js";
import { complain } from "../overlays.js";
import { html, shared } from "../ui.js";

const MAX_FILE_BYTES = 32 * 2 ** 20;

/** Each is `{label, parts, untrusted}`. `parts` is null while the server reads the file. */
export const attached = shared([]);

export function attach(label, parts, more) {
  const added = { label, parts, ...more };
  attached.set([...attached.get(), added]);
  return added;
}

export const detach = (...gone) => attached.set(attached.get().filter((each) => !gone.includes(each)));

export async function attachFile(file) {
  const reading = attach(file.name, null);
  try {
    if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is too large to attach.`);
    const { attachments } = await call("POST", withQuery("/attachments", { name: file.name }), file);
    attached.set(attached.get().map((each) => (each === reading ? { ...each, parts: attachments } : each)));
  } catch (error) {
    detach(reading);
    complain(error);
  }
}

function Chip({ each }) {
  const image = each.parts?.find(({ type }) => type === "image");
  return html`<li class="chip ${each.parts ? "" : "pulse"}">
    ${image
      ? html`<img src="data:${image.media_type};base64,${image.data}" alt="" />`
      : html`<${Icon} name="attach" />`}
    <span title=${each.label}>${each.label}</span>
    ${each.untrusted && html`<em>untrusted</em>`}
    <${IconButton} icon="cross" label="Remove ${each.label}" onClick=${() => detach(each)} />
  </li>`;
}

export const Attachments = ({ list }) =>
  list.length > 0 &&
  html`<ul class="attached" aria-label="Attachments">${list.map((each) => html`<${Chip} each=${each} />`)}</ul>`;
