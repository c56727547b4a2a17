// Cost and tokens, by day and by model. A cost that is not known is never shown as 0.

import { useData } from "../api.js";
import { count, dollars, exact, tokensOf } from "../format.js";
import { Failure } from "../overlays.js";
import { html, useState, useTitle } from "../ui.js";
import { Bars, Columns } from "./charts.js";

const PERIODS = [7, 30, 90];
const FIELDS = ["requests", "input", "cache_read", "cache_write", "output", "known_cost_usd"];

function sum(totals) {
  const all = Object.fromEntries(FIELDS.map((field) => [field, totals.reduce((so, total) => so + total[field], 0)]));
  return { ...all, cost_usd: totals.some((total) => total.cost_usd === null) ? null : all.known_cost_usd };
}

function costOf({ cost_usd: whole, known_cost_usd: known }) {
  return whole !== null ? dollars(whole) : known ? `${dollars(known)}+` : "unknown";
}

const cost = (total) => ({ label: total.key, value: total.known_cost_usd, text: costOf(total) });
const tokens = (total) => ({ label: total.key, value: tokensOf(total), text: count(tokensOf(total)) });
const dayName = (day) => new Date(`${day}T12:00`).toLocaleDateString("en", { month: "short", day: "numeric" });

function Report({ days, by_day: byDay, by_model: models }) {
  if (!models.length) return html`<p class="card nothing">No model was asked anything in these days.</p>`;
  const all = sum(models);
  const daily = days.map((day) => ({ ...sum(byDay.filter(({ key }) => key === day)), key: dayName(day) }));
  const figures = {
    Cost: costOf(all),
    "Input tokens": exact(tokensOf(all) - all.output),
    "Output tokens": exact(all.output),
    Requests: exact(all.requests),
    "Input from cache": `${Math.round((100 * all.cache_read) / (tokensOf(all) - all.output || 1))}%`,
  };
  return html`<dl class="figures">
      ${Object.entries(figures).map(([name, value]) => html`<div class="card"><dt>${name}</dt><dd>${value}</dd></div>`)}
    </dl>
    <div class="charts">
      <${Columns} title="Cost by day" points=${daily.map(cost)} format=${(value) => `$${+value.toPrecision(2)}`} />
      <${Columns} title="Tokens by day" points=${daily.map(tokens)} format=${count} />
      <${Bars} title="Cost by model" points=${models.map(cost)} />
      <${Bars} title="Tokens by model" points=${models.map(tokens)} />
    </div>
    ${all.cost_usd === null &&
    html`<p class="footnote">Some requests have no known price, and the costs leave those out.</p>`}`;
}

export function Usage() {
  useTitle("Usage");
  const [days, setDays] = useState(PERIODS[1]);
  const { data, error } = useData(`/spending?days=${days}`);
  return html`<main class="page" tabindex="-1">
    <header>
      <h1>Usage</h1>
      <div class="segments" role="group" aria-label="Period">
        ${PERIODS.map(
          (each) => html`<button aria-pressed=${each === days} onClick=${() => setDays(each)}>${each} days</button>`,
        )}
      </div>
    </header>
    <${Failure} error=${error} />
    ${data && html`<${Report} ...${data} />`}
    ${data?.lacks_deleted && html`<p class="footnote">Deleted conversations made requests in these days, and are left out.</p>`}
  </main>`;
}
