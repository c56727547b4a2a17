// The side panel: Tenon's page in a frame, and under it the buttons that attach the tab. The page cannot press them.

import { capture } from "./capture.js";
import { readAddress, save, saved, tokenFor } from "./pairing.js";

const RETRY_MILLISECONDS = 3000;
const USUAL_PORT = 8366;

const part = (id) => document.getElementById(id);
const frame = document.querySelector("iframe");
let server; // {port, key}, or {port, token} while pairing
let retry;

const address = () => `http://127.0.0.1:${server.port}`;
const tell = (message) => frame.contentWindow.postMessage(message, address());
const complain = (error) => (part("problem").textContent = error.message);

function show(view) {
  clearTimeout(retry);
  for (const id of ["pairing", "waiting", "tab"]) part(id).hidden = id !== view;
  frame.hidden = view !== "tab";
  part("problem").textContent = "";
}

function askToPair(reason = "") {
  server = null;
  show("pairing");
  part("problem").textContent = reason;
}

function connect(to) {
  server = to;
  frame.src = `${address()}/`;
  part("command").textContent = `tenon web${to.port === USUAL_PORT ? "" : ` --port ${to.port}`}`;
  clearTimeout(retry);
  retry = setTimeout(() => (show("waiting"), connect(to)), RETRY_MILLISECONDS);
}

addEventListener("message", async ({ source, origin, data }) => {
  if (!server || source !== frame.contentWindow || origin !== address()) return;
  if (data.type === "challenge") {
    clearTimeout(retry);
    tell({ type: "token", token: server.token ?? (await tokenFor(server, data.challenge)) });
  } else if (data.type === "paired") {
    if (server.token) save(server.port, data.key);
    server = saved();
    show("tab");
  } else if (data.type === "refused") {
    askToPair("Tenon did not accept that. Paste the address that it printed when it last started.");
  } else if (data.type === "theme") {
    document.documentElement.dataset.theme = data.theme;
  }
});

part("pairing").addEventListener("submit", (event) => {
  event.preventDefault();
  try {
    connect(readAddress(event.target.address.value));
    event.target.reset();
  } catch (error) {
    complain(error);
  }
});

// The page does not hear a key while the focus is on one of the buttons here.
addEventListener("keydown", ({ key }) => key === "Escape" && !frame.hidden && tell({ type: "escape" }));

part("again").addEventListener("click", () => askToPair());

part("tab").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  part("problem").textContent = "";
  capture(target.value).then((captured) => tell({ type: "attach", ...captured }), complain);
});

if (saved()) connect(saved());
else askToPair();
