// Every conversation, from any frontend and any project: search, filter, select.

import { listChanged, listVersion, useData, withQuery } from "../api.js";
import { ago, exact, plural, shortName } from "../format.js";
import { Icon, IconButton } from "../icons.js";
import { StateDot } from "../navigation.js";
import { Failure } from "../overlays.js";
import { chatAddress } from "../route.js";
import { html, shared, useEffect, useSettled, useState, useTitle } from "../ui.js";
import { Annotate, Delete, Export, Move } from "./filing.js";
import { Marked, Search } from "./search.js";

const PAGE = 50;
const NONE = { all: false, ids: [] }; // with `all`, everything that matches is chosen but for the ids
const wanted = shared({ q: "", folder: null, project: null, offset: 0 }); // kept while a result is being read

const Row = ({ row, project, query, chosen, toggle, annotate }) =>
  html`<li class=${chosen ? "chosen" : ""}>
    <input type="checkbox" aria-label="Select ${row.title}" checked=${chosen} onChange=${toggle} />
    <div>
      <a href=${chatAddress(row.id, row.hit)}><${Marked} text=${row.name ?? row.title} query=${query} /></a>
      ${row.excerpt && row.excerpt !== row.title &&
      html`<p class="excerpt"><${Marked} text=${row.excerpt} query=${query} /></p>`}
      ${row.note && html`<p class="note"><${Marked} text=${row.note} query=${query} /></p>`}
      <p class="about">
        <${StateDot} state=${row.state} />
        <span title=${row.project}>${project}</span>
        <time datetime=${row.updated} title=${new Date(row.updated).toLocaleString()}>${ago(row.updated)}</time>
        ${row.folder && html`<span class="tag"><${Icon} name="folder" />${row.folder}</span>`}
      </p>
    </div>
    <${IconButton} icon="edit" label="Folder and note" onClick=${annotate} />
  </li>`;

function Choose({ label, value, counts, name = String, change }) {
  const options = value === null || counts.some(([key]) => key === value) ? counts : [...counts, [value, 0]];
  return html`<select aria-label=${label} value=${value ?? ""} onChange=${({ target }) => change(target.value || null)}>
    <option value="">${label}</option>
    ${options.map(([key, size]) => html`<option value=${key} title=${key}>${name(key)} (${exact(size)})</option>`)}
  </select>`;
}

export function Conversations() {
  useTitle("Conversations");
  const { offset, ...typed } = wanted.use();
  const filter = { ...typed, q: useSettled(typed.q) };
  const version = listVersion.use();
  const { data, error } = useData(withQuery("/sessions", { ...filter, offset, limit: PAGE }), version);
  const { folders = [], projects = [] } = useData("/folders", version).data ?? {};
  const { sessions: rows = [], total = 0, indexing } = data ?? {};
  const [picked, pick] = useState(NONE);
  const [dialog, setDialog] = useState();
  const turnTo = (offset) => wanted.set({ ...typed, offset });
  const by = (name) => (value) => {
    wanted.set({ ...typed, [name]: value, offset: 0 });
    pick(NONE);
  };

  useEffect(() => {
    if (indexing) listChanged();
    else if (data && offset && !rows.length) turnTo(0);
  }, [data]);

  const isChosen = (id) => picked.all !== picked.ids.includes(id);
  const size = picked.all ? total - picked.ids.length : picked.ids.length;
  const selection = picked.all ? { matching: filter, but: picked.ids } : { ids: picked.ids };
  const show = (kind, more) => () => setDialog({ kind, selection, size, ...more });
  const choose = (ids, chosen) => {
    const others = picked.ids.filter((id) => !ids.includes(id));
    pick({ ...picked, ids: chosen === picked.all ? others : [...others, ...ids] });
  };
  const page = rows.map(({ id }) => id);
  const whole = page.length > 0 && page.every(isChosen);
  const projectName = (folder) => shortName(folder, projects.map(([path]) => path));
  const filtered = filter.q || filter.folder || filter.project;
  const nothing = filtered ? "No conversation matches." : "No conversations yet. The terminal's appear here too.";

  return html`<main class="page" tabindex="-1">
    <header><h1>Conversations</h1></header>
    <div class="filters">
      <${Search} label="Search messages, titles and notes" value=${typed.q} change=${by("q")} />
      <${Choose} label="All folders" value=${typed.folder} counts=${folders} change=${by("folder")} />
      <${Choose} label="All projects" value=${typed.project} counts=${projects}
        name=${projectName} change=${by("project")} />
    </div>
    <${Failure} error=${error} />
    <section class="card">
      <div class="bar">
        <input
          type="checkbox"
          aria-label="Select this page"
          checked=${whole}
          indeterminate=${page.some(isChosen) && !whole}
          onChange=${() => choose(page, !whole)}
        />
        <span role="status">
          ${size ? `${exact(size)} selected` : data && plural(total, "conversation")}
          ${indexing && " so far; indexing…"}
        </span>
        ${whole && size < total &&
        html`<button class="quiet" onClick=${() => pick({ all: true, ids: [] })}>Select all ${exact(total)}</button>`}
        ${size > 0 &&
        html`<div class="buttons">
          <button onClick=${show(Move)}><${Icon} name="folder" />Move</button>
          <button onClick=${show(Export)}><${Icon} name="download" />Export</button>
          ${!picked.all &&
          html`<button onClick=${show(Delete, { deleted: () => pick(NONE) })}><${Icon} name="trash" />Delete</button>`}
        </div>`}
      </div>
      <ul class="rows">
        ${rows.map(
          (row) =>
            html`<${Row}
              key=${row.id}
              row=${row}
              project=${projectName(row.project)}
              query=${filter.q}
              chosen=${isChosen(row.id)}
              toggle=${() => choose([row.id], !isChosen(row.id))}
              annotate=${show(Annotate, { row })}
            />`,
        )}
      </ul>
      ${data && !total && !indexing && html`<p class="nothing">${nothing}</p>`}
    </section>
    ${total > PAGE &&
    html`<div class="pager">
      <button disabled=${!offset} onClick=${() => turnTo(offset - PAGE)}>Newer</button>
      <span>${exact(offset + 1)}–${exact(Math.min(offset + PAGE, total))} of ${exact(total)}</span>
      <button disabled=${offset + PAGE >= total} onClick=${() => turnTo(offset + PAGE)}>Older</button>
    </div>`}
    ${dialog && html`<${dialog.kind} ...${dialog} folders=${folders} close=${() => setDialog(null)} />`}
  </main>`;
}
