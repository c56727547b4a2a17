// Sending to a conversation. What does not get to the model goes back to the draft of the tab that sent it.
import { call } from "../api.js";
import { complain } from "../overlays.js";
import { useEffect, useRef, useState } from "../ui.js";
import { asFile } from "./attachments.js";
import { giveBack } from "./drafts.js";

/** `sends` rises with each command. */
export function useSending(id, { items, queue, status }) {
  const [sends, setSends] = useState(0);
  const latest = useRef();
  const expecting = useRef(); // set after this tab's Stop or /rewind, with the messages that were held before it
  const expectHeld = () => (expecting.current = queue.filter(({ held }) => held).map((message) => message.id));

  function send(command) {
    setSends((count) => count + 1);
    return call("POST", `/sessions/${id}/commands`, command).catch(complain);
  }

  async function say(text, files, { later }) {
    if (!status.busy) latest.current = { text, files, after: items.length };
    if (/^\/rewind\b/.test(text)) expectHeld();
    const taken = await send({ type: "steer", text, later, attachments: files.flatMap(({ parts }) => parts) });
    if (!taken) giveBack(id, text, files);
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
    const sent = latest.current;
    const result = sent && items.slice(sent.after).find((item) => item.type === "result");
    if (!result) return;
    latest.current = null;
    if (result.status === "usage" && !result.turn) giveBack(id, sent.text, sent.files);
  }, [items]);

  const last = items.at(-1);
  useEffect(() => {
    const before = expecting.current;
    if (!before || last?.type !== "result") return;
    expecting.current = null;
    edit(...queue.filter((message) => message.held && !before.includes(message.id)));
  }, [last]);

  return { sends, send, say, stop, edit, remove };
}
