// What Tenon remembers: browse, search, add, edit and forget.

import { call, useData, withQuery } from "../api.js";
import { ago } from "../format.js";
import { Icon, IconButton } from "../icons.js";
import { Dialog, Failure } from "../overlays.js";
import { useProjectName } from "../projects.js";
import { html, useSettled, useState, useTitle } from "../ui.js";
import { Marked, Search } from "./search.js";

const PAGE = 100;
const MAX_FACTS = 10_000;
const KINDS = ["fact", "preference", "decision", "outcome"];
const SCOPES = { project: "This project", user: "Only your own", all: "Every project" };

function Edit({ fact, change, close }) {
  const submit = (fields) => change(fact ? "PUT" : "POST", fact ? `/memory/${fact.id}` : "/memory", fields);
  return html`<${Dialog} title=${fact ? "Edit the fact" : "Add a fact"} submit=${submit} close=${close}>
    <label>Fact<textarea name="text" rows="4" required defaultValue=${fact?.text} /></label>
    <label>
      Kind
      <select name="kind">
        ${KINDS.map((kind) => html`<option selected=${kind === fact?.kind}>${kind}</option>`)}
      </select>
    </label>
    ${!fact &&
    html`<label>
      Holds in
      <select name="scope">
        <option value="project">this project</option>
        <option value="user">every project</option>
      </select>
    </label>`}
  <//>`;
}

function Forget({ fact, change, close }) {
  const submit = () => change("DELETE", `/memory/${fact.id}`);
  return html`<${Dialog} title="Forget this for good?" action="Forget" danger submit=${submit} close=${close}>
    <p>${fact.text}</p>
  <//>`;
}

const Row = ({ fact, project, query, show }) =>
  html`<li class=${fact.replaced ? "replaced" : ""}>
    <div>
      <p class="fact"><${Marked} text=${fact.text} query=${query} /></p>
      <p class="about">
        <span class="tag">${fact.kind}</span>
        ${fact.evidence && html`<span class="tag ${fact.evidence.verdict === "verified" ? "good" : ""}">${fact.evidence.verdict}</span>`}
        ${fact.stale && html`<span class="tag doubt" title="${fact.files.join(", ")} changed since">stale</span>`}
        ${fact.replaced && html`<span class="tag">replaced</span>`}
        <span title=${fact.folder}>${project ?? fact.project ?? "every project"}</span>
        <time datetime=${fact.date} title="Source: ${fact.source}">${ago(fact.date)}</time>
      </p>
    </div>
    ${!fact.replaced && html`<${IconButton} icon="edit" label="Edit" onClick=${() => show({ kind: Edit, fact })} />`}
    <${IconButton} icon="trash" label="Forget" onClick=${() => show({ kind: Forget, fact })} />
  </li>`;

/** It is that of the project of the conversation that was open last. */
export function Memory({ lastChat: conversation }) {
  useTitle("Memory");
  const [typed, setTyped] = useState("");
  const [scope, setScope] = useState("project");
  const [limit, setLimit] = useState(PAGE);
  const [version, setVersion] = useState(0);
  const [dialog, show] = useState();
  const q = useSettled(typed);
  const { data, error } = useData(withQuery("/memory", { q, scope, limit, conversation, replaced: true }), version);
  const projectName = useProjectName(data ? [data.project, ...data.facts.flatMap(({ folder }) => folder ?? [])] : []);
  const change = (method, path, body) =>
    call(method, withQuery(path, { conversation }), body).finally(() => setVersion((count) => count + 1));
  const nothing = q ? "No fact matches." : "Nothing is remembered here yet. Tenon saves decisions as you work.";
  return html`<main class="page" tabindex="-1">
    <header>
      <h1>Memory${data && html` <small title=${data.project}>of ${projectName(data.project)}</small>`}</h1>
      <button class="primary" onClick=${() => show({ kind: Edit })}><${Icon} name="plus" />Add a fact</button>
    </header>
    <div class="filters">
      <${Search} label="Search memory" value=${typed} change=${setTyped} />
      <select aria-label="Whose facts" value=${scope} onChange=${({ target }) => setScope(target.value)}>
        ${Object.entries(SCOPES).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
      </select>
    </div>
    <${Failure} error=${error} />
    ${data &&
    html`<section class="card">
      <ul class="rows">
        ${data.facts.map((fact) => {
          const project = fact.folder && projectName(fact.folder);
          return html`<${Row} key=${fact.id} fact=${fact} project=${project} query=${q} show=${show} />`;
        })}
      </ul>
      ${!data.facts.length && html`<p class="nothing">${nothing}</p>`}
    </section>`}
    ${data?.facts.length === limit &&
    html`<div class="pager">
      ${limit < MAX_FACTS
        ? html`<button onClick=${() => setLimit(limit * 10)}>Show more</button>`
        : "Search to find older facts."}
    </div>`}
    ${dialog && html`<${dialog.kind} fact=${dialog.fact} change=${change} close=${() => show(null)} />`}
  </main>`;
}
