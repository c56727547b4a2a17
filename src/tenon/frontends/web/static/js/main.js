// The application: the navigation, and the view that the address names.

import { listChanged, lockedOut } from "./api.js";
import { NewChat } from "./chat/opening.js";
import { Chat } from "./chat/view.js";
import { Conversations } from "./dashboard/conversations.js";
import { Memory } from "./dashboard/memory.js";
import { Usage } from "./dashboard/usage.js";
import { Navigation } from "./navigation.js";
import { Messages } from "./overlays.js";
import { inPanel, joinPanel } from "./panel.js";
import { route } from "./route.js";
import { html, render, useLayoutEffect } from "./ui.js";

const LIST_MILLISECONDS = 10_000;
const VIEWS = new Map(Object.entries({ chat: Chat, conversations: Conversations, usage: Usage, memory: Memory }));
let lastChat = sessionStorage.getItem("last chat");

const LockedOut = () =>
  html`<main class="blank">
    <img src="/static/icon.svg" alt="" />
    <h1>This page needs its token</h1>
    <p>Open the address that <code>tenon web</code> printed. It is new each time that Tenon starts.</p>
  </main>`;

function App() {
  const { view, id, entry } = route.use();
  useLayoutEffect(() => document.querySelector(".page")?.focus(), [view]); // so that Tab and Page Down start there
  if (lockedOut.use()) return html`<${LockedOut} />`;
  if (view === "chat") sessionStorage.setItem("last chat", (lastChat = id));
  return html`<${Navigation} view=${view} id=${id} lastChat=${lastChat} />
    <${VIEWS.get(view) ?? NewChat} id=${id} entry=${entry} lastChat=${lastChat} />
    <${Messages} />`;
}

addEventListener("storage", ({ key }) => key === "token" && lockedOut.set(false)); // the new address, in another tab
setInterval(() => document.hidden || listChanged(), LIST_MILLISECONDS);
if (inPanel) await joinPanel(() => lastChat);
render(html`<${App} />`, document.getElementById("app"));
