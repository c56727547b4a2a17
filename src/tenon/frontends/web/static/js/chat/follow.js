// Following a conversation: ask for what came after the cursor, over and over. Resuming is the same request.

import { call, withQuery } from "../api.js";
import { chatAddress, redirect } from "../route.js";
import { useEffect, useRef, useState } from "../ui.js";
import { EMPTY, fold } from "./thread.js";

const BATCH_MILLISECONDS = 40;
const RETRY_MILLISECONDS = 1000;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const shown = () => new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

async function follow(id, signal, show) {
  let state = { thread: EMPTY, cursor: "" };
  while (!signal.aborted) {
    try {
      const path = withQuery(`/sessions/${id}/events`, { after: state.cursor, wait: !state.lost });
      const { events, reset, ...rest } = await call("GET", path, undefined, signal);
      state = { ...rest, thread: fold(reset ? EMPTY : state.thread, events) };
      id = state.conversation.id;
    } catch (error) {
      if (error.status === 404) return show({ error });
      state = { ...state, lost: true };
    }
    if (!signal.aborted) show(state);
    await pause(state.lost ? RETRY_MILLISECONDS : BATCH_MILLISECONDS);
    // A browser gives all tabs of a site six connections together, so one that is idle and hidden holds none.
    if (document.hidden && !state.thread.status?.busy) await shown();
  }
}

/** `{conversation, thread, open, lost}`, or `{error}`. When a command such as /clear moves on, so does the address. */
export function useConversation(id) {
  const [state, setState] = useState({});
  const following = useRef();
  useEffect(() => {
    if (following.current?.id === id) return;
    following.current?.abort.abort();
    setState({});
    const mine = (following.current = { id, abort: new AbortController() });
    follow(id, mine.abort.signal, (next) => {
      setState(next);
      if (!next.conversation || next.conversation.id === mine.id) return;
      mine.id = next.conversation.id;
      redirect(chatAddress(mine.id));
    });
  }, [id]);
  useEffect(() => () => following.current?.abort.abort(), []);
  return state;
}
