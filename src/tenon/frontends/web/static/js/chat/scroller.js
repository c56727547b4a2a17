// A pane that keeps to its end as it grows, unless the user has scrolled back.

import { IconButton } from "../icons.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";

const SLACK_PIXELS = 40;

/**
 * A change of `recall` brings it back to the end, and one of `hit` to the element of that class.
 * One of `above` means that content was added at the top, and what was in view stays there.
 */
export function Scroller({ recall, hit, above, children }) {
  const [pane, following, lastTop] = [useRef(), useRef(true), useRef(0)];
  const [away, setAway] = useState(false);

  function toEnd() {
    following.current = true;
    pane.current.scrollTop = pane.current.scrollHeight;
  }

  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = pane.current;
    if (scrollHeight - scrollTop - clientHeight < SLACK_PIXELS) following.current = true;
    else if (scrollTop < lastTop.current) following.current = false;
    lastTop.current = scrollTop;
    setAway(!following.current);
  }

  const fromEnd = useMemo(() => pane.current && pane.current.scrollHeight - pane.current.scrollTop, [above]);
  useLayoutEffect(() => {
    if (fromEnd) pane.current.scrollTop = pane.current.scrollHeight - fromEnd;
  }, [above]);
  useLayoutEffect(toEnd, [recall]);
  useLayoutEffect(() => {
    if (!hit) return;
    following.current = false;
    pane.current.querySelector(".hit").scrollIntoView();
  }, [hit]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => (following.current ? toEnd() : onScroll()));
    for (const node of [pane.current, pane.current.firstChild]) observer.observe(node);
    return () => observer.disconnect();
  }, []);

  const onClick = ({ target }) => target.closest("[aria-expanded]") && (following.current = false); // it stays in view
  return html`<div class="scroller">
    <div class="pane" ref=${pane} onScroll=${onScroll} onClick=${onClick}><div class="thread">${children}</div></div>
    ${away && html`<${IconButton} class="square latest" icon="down" label="Go to the end" onClick=${toEnd} />`}
  </div>`;
}
