// Opening a conversation in the server: a new one, or one that is stored. A question about trust may come first.

import { call } from "../api.js";
import { Failure } from "../overlays.js";
import { chatAddress, redirect } from "../route.js";
import { html, useEffect, useRef, useState } from "../ui.js";
import { Attachments } from "./attachments.js";
import { NEW_CHAT, emptyDraft, giveBack } from "./drafts.js";
import { Question } from "./question.js";

/** What was attached before the conversation had this id goes along. */
async function enter(id, earlierId) {
  if (id !== earlierId) giveBack(id, ...(await emptyDraft(earlierId)));
  redirect(chatAddress(id));
}

function useOpening() {
  const [state, setState] = useState({});
  const here = useRef(true);
  useEffect(() => () => (here.current = false), []);

  async function open(wanted) {
    setState({ busy: true });
    try {
      const { id, question } = await call("POST", "/sessions", wanted);
      if (question) setState({ question, answer: (answer) => open({ ...wanted, answer }) });
      else if (here.current) await enter(id, wanted.resume ?? NEW_CHAT);
    } catch (error) {
      setState({ error });
    }
  }
  return [state, open];
}

export function NewChat() {
  const [{ question, answer, error }, open] = useOpening();
  useEffect(() => void open({}), []);
  return html`<main class="blank">
    ${question && html`<${Question} question=${question} answer=${answer} />`}
    <${Failure} error=${error} />
    ${error && html`<button onClick=${() => open({})}>Try again</button>`}
  </main>`;
}

/** In the composer's place, for a conversation that is only being read. */
export function Continue({ id }) {
  const [{ question, answer, error, busy }, open] = useOpening();
  if (question) return html`<${Question} question=${question} answer=${answer} />`;
  return html`<${Failure} error=${error} />
    <${Attachments} id=${id} />
    <div class="continue">
      <span>You are reading this conversation.</span>
      <button disabled=${busy} onClick=${() => open({ resume: id, fork: true })}>Continue in a copy</button>
      <button disabled=${busy} class="primary" onClick=${() => open({ resume: id })}>Continue</button>
    </div>`;
}
