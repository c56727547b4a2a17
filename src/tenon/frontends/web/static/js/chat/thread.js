// Events in, and out come the things to draw. An item that changes is replaced, so the others need no redrawing.
import { isCommand } from "../format.js";

const MAX_LIVE_CHARACTERS = 20_000;

export const EMPTY = { items: [], status: null, question: null, progress: null, queue: [], undone: { turns: [] } };

export function fold(thread, events) {
  const next = { ...thread, items: [...thread.items] };
  for (const event of events) {
    if (!["status", "queue"].includes(event.type)) next.progress = null;
    STEPS[event.type]?.(next, event);
  }
  return next;
}

/** It goes before the calls that still run, as the log has it, unless it is their sibling. */
function add({ items }, event, more) {
  const item = { ...event, ...more };
  const isSibling = (other) => item.type === "call" && other.agent === item.agent;
  const runs = (other) => other.type === "call" && other.open && !isSibling(other);
  items.splice(items.findLastIndex((other) => !runs(other)) + 1, 0, item);
}

/** Change the item that is still open and passes `test`, or else add one. None is open before the last result. */
function update(thread, event, test, change) {
  const { items } = thread;
  const wanted = (item) => item.open && item.agent === event.agent && test(item);
  const at = items.findLastIndex((item) => item.type === "result" || wanted(item));
  if (items[at]?.open) items[at] = { ...items[at], ...change(items[at]), seq: items[at].seq };
  else add(thread, event, change({ text: "" }));
}

function close(thread, test) {
  thread.items.forEach((item, at) => {
    if (item.open && test(item)) thread.items[at] = { ...item, open: false };
  });
}

const isThought = (event) => (item) => item.type === "thought" && item.agent === event.agent;
const isCall = (event) => (item) => item.type === "call" && item.id === event.id;

/** A `!command` returns what the model got, which ends with notes that are not for the screen. */
function withoutNotes(shown, call) {
  if (!shown.final || !call?.note_lines) return shown;
  const notes = call.text.split("\n").slice(-call.note_lines).join("\n");
  if (!shown.detail.text?.endsWith(notes)) return shown;
  const text = shown.detail.text.slice(0, -notes.length).trimEnd() || call.summary;
  return { ...shown, detail: { ...shown.detail, text } };
}

const STEPS = {
  entered: (thread, event) => add(thread, event, { type: isCommand(event.text) ? "command" : "prompt", entered: true }),
  prompt(thread, event) {
    const at = thread.items.findLastIndex((item) => item.entered || item.type === "result");
    const entered = thread.items[at];
    if (event.steer || event.agent || !entered?.entered) return add(thread, event);
    // Its mentions were read as calls, which its attachments now stand for.
    const isMention = (item) => entered.type === "prompt" && item.type === "call" && item.status === "ok";
    const later = thread.items.splice(at).slice(1);
    const expanded = event.text !== entered.text && event.text;
    thread.items.push({ ...entered, contents: event.contents, expanded }, ...later.filter((item) => !isMention(item)));
  },
  queue: (thread, event) => (thread.queue = event.messages),
  undone: (thread, event) => (thread.undone = event),
  notice: add,
  shown: (thread, event) => add(thread, withoutNotes(event, thread.items.findLast(({ type }) => type === "call"))),
  delta(thread, event) {
    const type = event.reasoning ? "thought" : "reply";
    if (!event.reasoning) close(thread, isThought(event));
    update(thread, event, (item) => item.type === type, ({ text }) => ({ type, open: true, text: text + event.text }));
  },
  reply(thread, event) {
    close(thread, isThought(event));
    const text = event.discarded ? "" : event.text;
    update(thread, event, (item) => item.type === "reply", () => ({ open: false, text }));
  },
  tool_start: (thread, event) => add(thread, event, { type: "call", open: true, text: "" }),
  tool_output(thread, event) {
    const more = ({ text }) => ({ type: "call", open: true, text: (text + event.text).slice(-MAX_LIVE_CHARACTERS) });
    update(thread, event, isCall(event), more);
  },
  tool_end(thread, event) {
    const status = event.read_only ? "ok" : event.status; // a search that found nothing has not failed
    update(thread, event, isCall(event), () => ({ ...event, status, type: "call", open: false }));
  },
  question: (thread, event) => (thread.question = event),
  answered: (thread) => (thread.question = null),
  progress: (thread, event) => (thread.progress = event),
  status: (thread, event) => (thread.status = event),
  result(thread, event) {
    close(thread, () => true);
    add(thread, event);
  },
};
