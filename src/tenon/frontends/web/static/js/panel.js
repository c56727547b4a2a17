// The page's half of its talk with the side panel. The content security policy lets nothing else frame the page.

import { call, keepToken, lockedOut } from "./api.js";
import { attach } from "./chat/attachments.js";
import { NEW_CHAT } from "./chat/drafts.js";
import { chatAddress, redirect, route } from "./route.js";

export const inPanel = parent !== window;

const tell = (message) => parent.postMessage(message, location.ancestorOrigins[0]);

/** Resolves once the panel has given a token that works. `lastChat` says where an attachment should go. */
export function joinPanel(lastChat) {
  const challenge = document.querySelector("meta[name=challenge]").content;
  const latest = localStorage.getItem("chat");
  if (latest && !location.hash) redirect(chatAddress(latest));
  let joined = false;
  lockedOut.watch((locked) => locked && joined && location.reload()); // Tenon was restarted, with a new challenge
  return new Promise((resolve) => {
    addEventListener("message", async ({ source, data }) => {
      if (source !== parent) return;
      if (data.type === "token") {
        keepToken(data.token);
        const { key } = await call("GET", "/pairing").catch(() => ({}));
        tell(key ? { type: "paired", key } : { type: "refused" });
        if ((joined = Boolean(key))) resolve();
      } else if (data.type === "escape") {
        document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
      } else if (data.type === "attach") {
        const id = (route.get().view && lastChat()) || NEW_CHAT;
        attach(id, { label: data.label, parts: data.attachments, untrusted: true });
        if (route.get().view !== "chat") redirect(id === NEW_CHAT ? "#/" : chatAddress(id));
      }
    });
    const root = document.documentElement;
    new MutationObserver(() => tell({ type: "theme", theme: root.dataset.theme })).observe(root, { attributes: true });
    tell({ type: "challenge", challenge });
  });
}
