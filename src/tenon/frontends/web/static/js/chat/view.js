// A conversation: its transcript, the question that is open, and the composer.

import { call, listChanged } from "../api.js";
import { download } from "../dashboard/download.js";
import { exact, lastPart, plural, sentence } from "../format.js";
import { IconButton } from "../icons.js";
import { complain } from "../overlays.js";
import { inPanel } from "../panel.js";
import { useProjectName } from "../projects.js";
import { redirect } from "../route.js";
import { html, useEffect, useTitle } from "../ui.js";
import { attachFile } from "./attachments.js";
import { Composer } from "./composer.js";
import { NEW_CHAT, draftOf, moveDraft } from "./drafts.js";
import { firstOfTurn, useEarlier } from "./earlier.js";
import { useConversation } from "./follow.js";
import { Item } from "./items.js";
import { Continue } from "./opening.js";
import { Question } from "./question.js";
import { Scroller } from "./scroller.js";
import { useSending } from "./sending.js";

const Welcome = ({ project }) =>
  html`<div class="blank welcome">
    <img src="/static/icon.svg" alt="" />
    <h2>What should change in ${lastPart(project)}?</h2>
    <p>Every turn ends with a receipt of what Tenon saw, and can be undone.</p>
    <ul>
      <li><kbd>/</kbd> commands</li>
      <li><kbd>@</kbd> attach a path</li>
      <li><kbd>!</kbd> run a command</li>
    </ul>
  </div>`;

function Activity({ progress }) {
  const lines = progress?.done ? `, ${plural(progress.done, "line")}` : "";
  const share = progress?.total ? ` ${exact(progress.done ?? 0)} of ${exact(progress.total)}` : lines;
  const wait = progress?.seconds ? ` (${Math.ceil(progress.seconds)} s)` : "";
  return html`<p class="activity"><span class="spinner" />${sentence(progress?.text ?? "Working")}${share}${wait}</p>`;
}

const nameOf = ({ name, title }) => name ?? (title || "New chat");

function Header({ conversation, closable }) {
  const { id, title, project } = conversation;
  const projectName = useProjectName();
  const save = () => download({ ids: [id] }).catch(complain);
  const close = () => call("POST", `/sessions/${id}/close`).catch(complain);
  return html`<header>
    <h1>${nameOf(conversation)}</h1>
    <span class="project" title=${project}>${projectName(project)}</span>
    ${title && html`<${IconButton} icon="download" label="Export" onClick=${save} />`}
    ${title && closable &&
    html`<${IconButton} icon="leave" label="Close, so that a terminal can resume it" onClick=${close} />`}
  </header>`;
}

function Waiting({ message, edit, remove }) {
  const { text, attachments, steers, held } = message;
  const when = steers ? "Waiting for the next step" : "Waiting for this turn to end";
  return html`<div class="prompt waiting">
    <small>${held ? "Not sent" : when}</small>
    <p>${[text, ...attachments].join("\n")}</p>
    ${edit &&
    html`<div>
      <button class="quiet" onClick=${() => edit(message)}>Edit</button>
      <button class="quiet" onClick=${() => remove(message)}>Remove</button>
    </div>`}
  </div>`;
}

/** The buttons that each result offers while nothing runs. */
function offersAmong(items, undone) {
  const hasChanged = ({ receipt }) => receipt && receipt.files.length + receipt.git.length + receipt.folders.length > 0;
  const undoable = items.findLast((item) => hasChanged(item) && !undone.turns.includes(item.turn));
  const last = items.findLast((item) => item.turn);
  const opening = items.slice(0, items.lastIndexOf(last)).findLast((item) => item.entered);
  const wasPrompted = opening?.contents || opening?.text.startsWith("/retry"); // `/retry` repeats no other command
  return (item) => {
    const redoable = item.turn && item.turn === undone.latest;
    return [item === undoable && "Undo", redoable && "Redo", item === last && wasPrompted && "Retry"].filter(Boolean);
  };
}

function Conversation({ conversation, thread, open, lost, earlier: start, entry }) {
  const { id, name, title, project } = conversation;
  const { status, question, progress, queue, undone } = thread;
  const { sends, send, say, stop, edit, remove } = useSending(id, thread);
  const earlier = useEarlier(id, start, entry);
  const items = [...earlier.items, ...thread.items];
  useTitle(`${question ? "● " : ""}${nameOf(conversation)}`);
  useEffect(() => void (title && localStorage.setItem("chat", id)), [title]); // where the side panel opens
  useEffect(listChanged, [title, name, open, status?.busy, question?.id]);
  useEffect(() => {
    const onKeyDown = ({ key, isComposing }) => key === "Escape" && !isComposing && status?.busy && stop();
    document.addEventListener("keydown", onKeyDown);
    return () => document.removeEventListener("keydown", onKeyDown);
  });

  function onDrop(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    [...event.dataTransfer.files].forEach((file) => attachFile(id, file));
  }

  const offersOf = open && !status.busy ? offersAmong(items, undone) : () => [];
  const run = (text) => send({ type: "prompt", text });
  const answer = (given) => send({ type: "answer", ...given });
  const hit = entry && !earlier.lacking && firstOfTurn(items, entry);
  const draw = (item) =>
    html`${item === hit && html`<div class="hit" />`}
      <${Item} key=${item.seq} item=${item} undone=${undone.turns.includes(item.turn)} offers=${offersOf(item)} run=${run} />`;

  return html`<main class="chat" onDragOver=${onDrop} onDrop=${onDrop}>
    <${Header} conversation=${conversation} closable=${open && !status.busy} />
    ${lost && html`<p class="lost" role="status">The connection is lost. Trying again…</p>`}
    <${Scroller} recall=${sends} hit=${hit && entry} above=${earlier.items.length}>
      ${earlier.more &&
      html`<button class="earlier" aria-expanded="false" disabled=${earlier.busy} onClick=${earlier.more}>
        Show earlier turns
      </button>`}
      ${items.flatMap(draw)}
      ${open && !items.some(({ type }) => type !== "notice") && html`<${Welcome} project=${project} />`}
      ${queue.map((message) => html`<${Waiting} key=${message.id} message=${message} edit=${open && edit} remove=${remove} />`)}
      ${question && html`<${Question} key=${question.id} question=${question} answer=${answer} />`}
      ${status?.busy && !question && html`<${Activity} progress=${progress} />`}
    <//>
    <p class="unseen" role="status">${question?.text ?? (status?.busy ? "Working" : items.at(-1)?.lines?.[0].text)}</p>
    <footer>
      ${open
        ? html`<${Composer} id=${id} status=${status} asking=${Boolean(question)} ...${{ say, send, stop }} />`
        : html`<${Continue} id=${id} />`}
    </footer>
  </main>`;
}

/** Its draft goes to the next new chat, which the side panel opens at once. */
function Gone({ id, error }) {
  const { text, files } = draftOf(NEW_CHAT);
  const kept = text.use().length + files.use().length > 0;
  useEffect(() => {
    moveDraft(id, NEW_CHAT).then(() => {
      if (!inPanel) return;
      localStorage.removeItem("chat");
      redirect("#/");
    });
  }, []);
  return html`<p>${sentence(error.message)}.${kept && " Your draft is kept for a new chat."}</p>
    <a class="button primary" href="#/">New chat</a>`;
}

/** `entry` is the place in the log to show first, as after a search. */
export function Chat({ id, entry }) {
  const state = useConversation(id);
  if (state.conversation) return html`<${Conversation} key=${state.conversation.id} entry=${entry} ...${state} />`;
  return html`<main class="blank">
    ${state.lost && html`<p role="status">Tenon does not answer. Trying again…</p>`}
    ${state.error && html`<${Gone} id=${id} error=${state.error} />`}
  </main>`;
}
