// The dialogs that change conversations: folder and note, export, and delete.

import { call, listChanged } from "../api.js";
import { emptyDraft } from "../chat/drafts.js";
import { plural } from "../format.js";
import { Dialog } from "../overlays.js";
import { html } from "../ui.js";
import { download } from "./download.js";

const file = (selection) => (fields) => call("PATCH", "/sessions", { ...selection, ...fields }).then(listChanged);
const save = (selection) => (fields) => download({ ...selection, ...fields });
const some = (size) => plural(size, "conversation");

const Folder = ({ folders, value = "" }) =>
  html`<label>
      Folder<input name="folder" list="folders" defaultValue=${value} placeholder="None" autocomplete="off" />
    </label>
    <datalist id="folders">${folders.map(([name]) => html`<option value=${name} />`)}</datalist>`;

/** Only what was changed is sent, and a note with what it was, so that nothing newer is overwritten. */
const annotate = (row) => (fields) => {
  const folder = fields.folder === row.folder ? {} : { folder: fields.folder };
  const note = fields.note === row.note ? {} : { note: fields.note, note_was: row.note };
  return file({ ids: [row.id] })({ ...folder, ...note });
};

export const Annotate = ({ row, folders, close }) =>
  html`<${Dialog} title=${row.name ?? row.title} submit=${annotate(row)} close=${close}>
    <${Folder} folders=${folders} value=${row.folder} />
    <label>Note<textarea name="note" rows="5" defaultValue=${row.note} /></label>
  <//>`;

export const Move = ({ selection, size, folders, close }) =>
  html`<${Dialog} title="Move ${some(size)}" action="Move" submit=${file(selection)} close=${close}>
    <${Folder} folders=${folders} />
  <//>`;

export const Export = ({ selection, size, close }) =>
  html`<${Dialog} title="Export ${some(size)}" action="Download" submit=${save(selection)} close=${close}>
    <label>
      A zip file with one file for each, as
      <select name="format">
        <option value="md">Markdown, to read</option>
        <option value="json">JSON, with every entry</option>
      </select>
    </label>
  <//>`;

export function Delete({ selection, size, deleted, close }) {
  async function remove() {
    const outcomes = await Promise.allSettled(selection.ids.map((id) => call("DELETE", `/sessions/${id}`)));
    listChanged();
    const failed = outcomes.find(({ reason }) => reason && reason.status !== 404);
    if (failed) throw failed.reason;
    selection.ids.forEach(emptyDraft);
    deleted();
  }
  return html`<${Dialog} title="Delete ${some(size)}?" action="Delete" danger submit=${remove} close=${close}>
    <p>The messages, the record of spending and the undo history go for good. Your files stay as they are.</p>
  <//>`;
}
