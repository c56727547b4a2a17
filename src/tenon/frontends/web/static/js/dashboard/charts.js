// Columns and bars, drawn with boxes. A point is `{label, value, text}`.

import { html, useState } from "../ui.js";

const share = (value, most) => `${most ? (100 * value) / most : 0}%`;

/** The least of 1, 2, 3, 4, 6, 8 and 10 times a power of ten that is no less than `value`. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** The pointer and the arrow keys both choose the column whose value is read out. */
export function Columns({ title, points, format }) {
  const [chosen, choose] = useState(null);
  const top = ceiling(Math.max(...points.map(({ value }) => value)));
  const point = points[chosen];

  function onKeyDown({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) choose(((chosen ?? 0) + step + points.length) % points.length);
  }

  return html`<figure class="card chart">
    <figcaption><h2>${title}</h2><span role="status">${point && `${point.label}: ${point.text}`}</span></figcaption>
    <div class="plot">
      <div class="scale">${[top, top / 2, 0].map((value) => html`<span>${format(value)}</span>`)}</div>
      <div
        class="columns"
        tabindex="0"
        role="group"
        aria-label="${title}; the arrow keys read out each day"
        onKeyDown=${onKeyDown}
        onFocus=${() => choose(chosen ?? points.length - 1)}
        onBlur=${() => choose(null)}
        onPointerLeave=${() => choose(null)}
      >
        ${points.map(
          ({ value }, at) =>
            html`<div class=${at === chosen ? "chosen" : ""} onPointerEnter=${() => choose(at)}>
              ${value > 0 && html`<i style=${{ height: share(value, top) }} />`}
            </div>`,
        )}
      </div>
      <div class="axis">${[0, points.length >> 1, -1].map((at) => html`<span>${points.at(at).label}</span>`)}</div>
    </div>
  </figure>`;
}

export function Bars({ title, points }) {
  const sorted = points.toSorted((a, b) => b.value - a.value);
  return html`<figure class="card chart">
    <figcaption><h2>${title}</h2></figcaption>
    <ul class="bars">
      ${sorted.map(
        ({ label, value, text }) =>
          html`<li>
            <span>${label}</span><b>${text}</b>
            <div><i style=${{ width: share(value, sorted[0].value) }} /></div>
          </li>`,
      )}
    </ul>
  </figure>`;
}
