// Sending to a conversation. What does not get to the model goes back to the draft of the tab that sent it.
import { call } from "../api.js";
import { isCommand } from "../format.js";
import { complain } from "../overlays.js";
import { useEffect, useRef, useState } from "../ui.js";
import { asFile } from "./attachments.js";
import { giveBack } from "./drafts.js";

/** The item that tells how a message fared. A command that ran beside a turn has no result, only its output or error. */
function outcomeOf({ text, after, duringTurn }, items) {
  const at = items.findIndex((item) => item.entered && item.seq > after && (!duringTurn || item.text === text));
  const tells = ({ type, level }) => type === "result" || (duringTurn && (type === "shown" || level === "error"));
  return at < 0 ? undefined : items.slice(at).find(tells);
}

/** `sends` rises with each command. */
export function useSending(id, { items, queue, status }) {
  const [sends, setSends] = useState(0);
  const pending = useRef(new Map()).current; // what this tab sent and may yet be refused, by its text
  const expecting = useRef(); // set after this tab's Stop or /rewind, with the messages that were held before it
  const expectHeld = () => (expecting.current = queue.filter(({ held }) => held).map((message) => message.id));

  function send(command) {
    setSends((count) => count + 1);
    return call("POST", `/sessions/${id}/commands`, command).catch(complain);
  }

  async function say(text, files, { later }) {
    const after = items.findLast((item) => item.entered)?.seq ?? 0;
    if (!status.busy || isCommand(text)) pending.set(text, { text, files, after, duringTurn: status.busy });
    if (/^\/rewind\b/.test(text)) expectHeld();
    const taken = await send({ type: "steer", text, later, attachments: files.flatMap(({ parts }) => parts) });
    if (taken) return;
    pending.delete(text);
    giveBack(id, text, files);
  }

  function stop() {
    expectHeld();
    return send({ type: "interrupt" });
  }

  const remove = (message) => send({ type: "take_back", id: message.id });

  async function edit(...messages) {
    for (const message of messages.reverse()) {
      const taken = await remove(message);
      if (taken) giveBack(id, taken.text, taken.attachments.map(asFile));
    }
  }

  useEffect(() => {
    for (const sent of pending.values()) {
      const outcome = outcomeOf(sent, items);
      if (!outcome) continue;
      pending.delete(sent.text);
      if (outcome.level === "error" || (outcome.error && !outcome.turn)) giveBack(id, sent.text, sent.files);
    }
  }, [items]);

  const lastResult = items.findLast((item) => item.type === "result");
  useEffect(() => {
    const before = expecting.current;
    if (!before) return;
    expecting.current = null;
    edit(...queue.filter((message) => message.held && !before.includes(message.id)));
  }, [lastResult]);

  return { sends, send, say, stop, edit, remove };
}
