// The turns before those that a conversation opens with, fetched when they are wanted.
import { call } from "../api.js";
import { complain } from "../overlays.js";
import { useEffect, useState } from "../ui.js";
import { EMPTY, fold } from "./thread.js";

/** `start` is where the known turns begin, or 0. Turns are fetched unasked until they hold the entry `wanted`. */
export function useEarlier(id, start, wanted) {
  const [state, setState] = useState({});
  const { items = [], before = start, busy } = state.start === start ? state : {};

  async function more() {
    setState({ start, items, before, busy: true });
    const { earlier, events = [] } = (await call("GET", `/sessions/${id}/earlier?before=${before}`).catch(complain)) ?? {};
    const older = fold(EMPTY, events).items.map((item) => ({ ...item, seq: `${before}.${item.seq}` }));
    setState({ start, items: [...older, ...items], before: earlier ?? before });
  }

  const lacking = wanted < before;
  useEffect(() => void (lacking && more()), [lacking, before]);
  return { items, lacking, busy, more: before > 0 && more };
}

/** The first item of the turn that holds this entry of the log. */
export function firstOfTurn(items, entry) {
  const end = items.findLastIndex((item) => item.turn <= entry && item.turn !== null);
  const start = items.findLastIndex((item, at) => at < end && item.type === "result") + 1;
  return items.slice(start).find((item) => item.entered);
}
