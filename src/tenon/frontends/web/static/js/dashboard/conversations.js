// Every conversation, from any frontend and any project: search, filter, select.

import { listChanged, listVersion, useData, withQuery } from "../api.js";
import { ago, exact, lastPart, plural } from "../format.js";
import { Icon, IconButton } from "../icons.js";
import { StateDot } from "../navigation.js";
import { Failure } from "../overlays.js";
import { chatAddress } from "../route.js";
import { html, shared, useEffect, useSettled, useState, useTitle } from "../ui.js";
import { Annotate, Delete, Export, Move } from "./filing.js";
import { Marked, Search } from "./search.js";

const PAGE = 50;
const wanted = shared({ q: "", folder: null, project: null, offset: 0 }); // kept while a result is being read

const Row = ({ row, query, chosen, toggle, annotate }) =>
  html`<li class=${chosen ? "chosen" : ""}>
    <input type="checkbox" aria-label="Select ${row.title}" checked=${chosen} onChange=${toggle} />
    <div>
      <a href=${chatAddress(row.id)}><${Marked} text=${row.name ?? row.title} query=${query} /></a>
      ${row.excerpt && row.excerpt !== row.title &&
      html`<p class="excerpt"><${Marked} text=${row.excerpt} query=${query} /></p>`}
      ${row.note && html`<p class="note"><${Marked} text=${row.note} query=${query} /></p>`}
      <p class="about">
        <${StateDot} state=${row.state} />
        <span title=${row.project}>${lastPart(row.project)}</span>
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
  const [picked, pick] = useState([]); // ids, or "all" for everything that matches
  const [dialog, setDialog] = useState();
  const turnTo = (offset, change) => {
    wanted.set({ ...typed, ...change, offset });
    pick([]);
  };
  const by = (name) => (value) => turnTo(0, { [name]: value });
  useEffect(() => {
    if (indexing) listChanged();
    else if (data && offset && !rows.length) turnTo(0);
  }, [data]);

  const ids = rows.map(({ id }) => id).filter((id) => picked === "all" || picked.includes(id));
  const size = picked === "all" ? total : ids.length;
  const selection = picked === "all" ? { matching: filter } : { ids };
  const show = (kind, more) => () => setDialog({ kind, selection, size, ...more });
  const toggle = (id) => () => pick(ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id]);
  const whole = rows.length > 0 && ids.length === rows.length;
  const filtered = filter.q || filter.folder || filter.project;
  const nothing = filtered ? "No conversation matches." : "No conversations yet. The terminal's appear here too.";

  return html`<main class="page" tabindex="-1">
    <header><h1>Conversations</h1></header>
    <div class="filters">
      <${Search} label="Search messages, titles and notes" value=${typed.q} change=${by("q")} />
      <${Choose} label="All folders" value=${typed.folder} counts=${folders} change=${by("folder")} />
      <${Choose} label="All projects" value=${typed.project} counts=${projects}
        name=${lastPart} change=${by("project")} />
    </div>
    <${Failure} error=${error} />
    <section class="card">
      <div class="bar">
        <input
          type="checkbox"
          aria-label="Select this page"
          checked=${whole}
          indeterminate=${size > 0 && !whole}
          onChange=${() => pick(whole ? [] : rows.map(({ id }) => id))}
        />
        <span role="status">
          ${size ? `${exact(size)} selected` : data && plural(total, "conversation")}
          ${indexing && " so far; indexing…"}
        </span>
        ${whole && size < total &&
        html`<button class="quiet" onClick=${() => pick("all")}>Select all ${exact(total)}</button>`}
        ${size > 0 &&
        html`<div class="buttons">
          <button onClick=${show(Move)}><${Icon} name="folder" />Move</button>
          <button onClick=${show(Export)}><${Icon} name="download" />Export</button>
          ${picked !== "all" && html`<button onClick=${show(Delete)}><${Icon} name="trash" />Delete</button>`}
        </div>`}
      </div>
      <ul class="rows">
        ${rows.map(
          (row) =>
            html`<${Row}
              key=${row.id}
              row=${row}
              query=${filter.q}
              chosen=${ids.includes(row.id)}
              toggle=${toggle(row.id)}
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
