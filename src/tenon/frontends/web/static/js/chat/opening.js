// Opening a conversation in the server: a new one, or one that is stored. A question about trust may come first.

import { call } from "../api.js";
import { Failure } from "../overlays.js";
import { chatAddress, redirect } from "../route.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../ui.js";
import { Attachments } from "./attachments.js";
import { NEW_CHAT, draftOf, moveDraft } from "./drafts.js";
import { Question } from "./question.js";

function useOpening() {
  const [state, setState] = useState({});
  const here = useRef(true);
  useLayoutEffect(() => () => (here.current = false), []);

  /** What was attached before the conversation had this id goes along. The user may go elsewhere meanwhile. */
  async function enter(id, earlierId) {
    await draftOf(earlierId).loaded;
    if (!here.current) return;
    if (id !== earlierId) await moveDraft(earlierId, id);
    redirect(chatAddress(id));
  }

  async function open(wanted) {
    setState({ busy: true });
    try {
      const { id, question } = await call("POST", "/sessions", wanted);
      if (question) setState({ question, answer: (answer) => open({ ...wanted, answer }) });
      else await enter(id, wanted.resume ?? NEW_CHAT);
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
