// The sidebar, which is a bar along the top when the window is narrow.

import { listVersion, useData } from "./api.js";
import { Icon } from "./icons.js";
import { chatAddress } from "./route.js";
import { html, useLayoutEffect, useState } from "./ui.js";

const RECENT = 15;
const PLACES = [
  ["", "plus", "New chat"],
  ["conversations", "list", "Conversations"],
  ["usage", "chart", "Usage"],
  ["memory", "memory", "Memory"],
];
const NEXT_THEME = { system: "light", light: "dark", dark: "system" };
const STATES = { working: "Working", waiting: "Waiting for you" };

export const StateDot = ({ state }) =>
  STATES[state] && html`<span class="dot ${state}" role="img" aria-label=${STATES[state]} title=${STATES[state]} />`;

function Theme() {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "system");
  useLayoutEffect(() => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme)), [theme]);
  return html`<button class="place quiet" title="Theme: ${theme}" onClick=${() => setTheme(NEXT_THEME[theme])}>
    <${Icon} name="theme" /><span>Theme: ${theme}</span>
  </button>`;
}

export function Navigation({ view, id, lastChat }) {
  const { data } = useData(`/sessions?limit=${RECENT}`, listVersion.use());
  const place = (address, icon, label, current, more = "") =>
    html`<a class="place ${more}" href=${address} title=${label} aria-current=${current ? "page" : null}>
      <${Icon} name=${icon} /><span>${label}</span>
    </a>`;
  return html`<nav aria-label="Main">
    <div class="brand"><img src="/static/icon.svg" alt="" />Tenon</div>
    ${lastChat && place(chatAddress(lastChat), "chat", "Current chat", view === "chat", "narrow")}
    ${PLACES.map(([name, icon, label]) => place(`#/${name}`, icon, label, view === name))}
    <div class="recent">
      ${data?.sessions.length > 0 && html`<h2>Recent</h2>`}
      ${data?.sessions.map(
        (each) =>
          html`<a key=${each.id} href=${chatAddress(each.id)} aria-current=${each.id === id ? "page" : null}>
            <span>${each.name ?? each.title}</span><${StateDot} state=${each.state} />
          </a>`,
      )}
    </div>
    <${Theme} />
  </nav>`;
}
