// What a tool or a command gives the screen: text, Markdown, a table, a diff, a finished command or a task list.

import { exact, spelledOut } from "../format.js";
import { Markdown } from "../markdown.js";
import { html, useMemo, useState } from "../ui.js";

const FIRST_DIFF_LINES = 400;
const SIGNS = { "+": "added", "-": "removed" };

/** Each line with its kind and its number. A hunk's header says how long it is, so `--- x` inside one is no header. */
function readDiff(text, named) {
  const lines = [];
  let [before, after, left] = [0, 0, 0];
  for (const line of text.replace(/\n$/, "").split(/\r?\n/)) {
    const hunk = line.match(/^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/);
    if (hunk) {
      [before, after, left] = [+hunk[1], +hunk[3], +(hunk[2] ?? 1) + +(hunk[4] ?? 1)];
      if (lines.length) lines.push({ kind: "gap", text: line });
    } else if (left > 0 && /^([-+ ]|$)/.test(line)) {
      const kind = SIGNS[line[0]] ?? "same";
      lines.push({ kind, number: kind === "removed" ? before : after, sign: line[0], text: line.slice(1) });
      before += kind !== "added";
      after += kind !== "removed";
      left -= kind === "same" ? 2 : 1;
    } else if (line.startsWith("diff --git ")) {
      lines.push({ kind: "file", text: line.replace(/^.* b\//, "") });
    } else if (/^(---|\+\+\+) /.test(line)) {
      const name = line.slice(4).replace(/^[ab]\//, "");
      const isNew = lines.findLast(({ kind }) => kind === "file")?.text !== name || lines.at(-1).number;
      if (!named && name !== "/dev/null" && isNew) lines.push({ kind: "file", text: name });
    } else if (!line.startsWith("index ")) {
      lines.push({ kind: "gap", text: line });
    }
  }
  return lines;
}

function Diff({ text, path, bare }) {
  const lines = useMemo(() => readDiff(text, Boolean(path)), [text]);
  const [limit, setLimit] = useState(FIRST_DIFF_LINES);
  return html`<div class="diff">
    ${path && !bare && html`<div class="path">${spelledOut(path)}</div>`}
    <div class="lines" tabindex="0">
      ${lines.slice(0, limit).map(
        (line) =>
          html`<div class=${line.kind}>
            <span class="number">${line.number}</span><span class="sign">${line.sign}</span>
            <span>${spelledOut(line.text)}</span>
          </div>`,
      )}
    </div>
    ${lines.length > limit &&
    html`<button type="button" class="quiet" onClick=${() => setLimit(Infinity)}>
      Show the other ${exact(lines.length - limit)} lines
    </button>`}
  </div>`;
}

const Table = ({ columns, rows, title }) =>
  html`<div class="table" tabindex="0">
    <table>
      ${title && html`<caption>${title}</caption>`}
      ${columns.some(Boolean) && html`<thead><tr>${columns.map((name) => html`<th>${name}</th>`)}</tr></thead>`}
      <tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
    </table>
  </div>`;

const Todos = ({ items }) =>
  html`<ul class="todos">
    ${items.map(
      ({ text, status = "pending" }) => html`<li class=${status}><span role="img" aria-label=${status} />${text}</li>`,
    )}
  </ul>`;

export const Plain = ({ text }) => html`<pre class="plain">${text.trimEnd()}</pre>`;
const Ran = ({ command, exit }) => html`<${Plain} text=${`$ ${command}${exit == null ? "" : `\nexit ${exit}`}`} />`;

const KINDS = { plain: Plain, markdown: Markdown, table: Table, diff: Diff, todos: Todos, ran: Ran };

export const Detail = ({ detail, ...more }) => html`<${KINDS[detail.type]} ...${detail} ...${more} />`;
