// The end of a turn: how it ended, and the receipt in the words that every frontend uses.

import { count, dollars, sentence, tokensOf } from "../format.js";
import { Icon } from "../icons.js";
import { html } from "../ui.js";

const LABEL_WIDTH = 10;
const MARKS = { verified: "check", tested: "circle", failed: "cross", unverified: "doubt", unchanged: "dash" };

/** A command gives way to its exit status. */
function Line({ text, tone }) {
  const [, subject, status] = text.slice(LABEL_WIDTH).match(/^(.*?)(  exit \d+.*)?$/s);
  return html`<dt>${text.slice(0, LABEL_WIDTH)}</dt>
    <dd class="${tone} ${status ? "run" : ""}"><span title=${subject}>${subject}</span>${status}</dd>`;
}

function Buttons({ item, offers = [], run }) {
  const commands = { Undo: `/undo --turn ${item.turn}`, Redo: "/redo", Retry: "/retry" };
  const onClick = (name) => (event) => event.detail > 1 || run(commands[name]); // a double click does it once
  return offers.map((name) => html`<button onClick=${onClick(name)}><${Icon} name=${name.toLowerCase()} />${name}</button>`);
}

function Receipt(props) {
  const { receipt, lines, usage } = props.item;
  const [verdict, ...rest] = lines;
  const spent = [tokensOf(usage) && `${count(tokensOf(usage))} tokens`, usage.cost_usd && dollars(usage.cost_usd)];
  return html`<section class="receipt ${verdict.tone} ${rest.length ? "" : "slight"}" aria-label="Receipt">
    <header>
      <strong><${Icon} name=${receipt.routine ? "dash" : MARKS[receipt.verdict]} />${sentence(receipt.verdict)}</strong>
      <span class="spent">${spent.filter(Boolean).join(" · ")}</span>
      ${props.undone && html`<span class="tag">Undone</span>`}
      <${Buttons} ...${props} />
    </header>
    ${receipt.reason && html`<p>${sentence(receipt.reason)}</p>`}
    ${rest.length > 0 &&
    html`<dl>
      ${rest.map(Line)}
    </dl>`}
  </section>`;
}

export function Result(props) {
  const { status, error, receipt } = props.item;
  return html`${status === "interrupted" && html`<p class="notice warning">Stopped</p>`}
  ${error && html`<p class="notice error">${sentence(error)}</p>`} ${receipt && html`<${Receipt} ...${props} />`}`;
}
