// Reading the current tab, as attachments that are marked untrusted. A label holds nothing that the page wrote.

const MAX_CHARACTERS = 200_000;
const MAX_IMAGE_BASE64 = 5_000_000;

async function read(tab, func) {
  const [{ result }] = await chrome.scripting.executeScript({ target: { tabId: tab.id }, func });
  const text = (result ?? "").trim();
  const over = text.length - MAX_CHARACTERS;
  return over > 0 ? `${text.slice(0, MAX_CHARACTERS)}\n[${over} more characters were left out]` : text;
}

const READERS = {
  address: async () => ({ text: "" }),
  async selection(tab) {
    const text = await read(tab, () => getSelection().toString());
    if (!text) throw new Error("Nothing is selected in this tab.");
    return { text };
  },
  async text(tab) {
    const text = await read(tab, () => document.body?.innerText);
    if (!text) throw new Error("This tab has no text that can be read. Try a screenshot.");
    return { text };
  },
  async screenshot(tab) {
    const [, data] = (await chrome.tabs.captureVisibleTab(tab.windowId, { format: "jpeg", quality: 85 })).split(",");
    if (data.length > MAX_IMAGE_BASE64) throw new Error("The screenshot is too large. Make the window smaller.");
    const image = { type: "image", media_type: "image/jpeg", data };
    return { text: "The image that follows shows this page.", image };
  },
};

export async function capture(what) {
  const [tab] = await chrome.tabs.query({ active: true, currentWindow: true });
  if (!tab?.url) throw new Error("Click Tenon's icon in the toolbar first. That lets it read this tab, and no other.");
  const address = Object.assign(new URL(tab.url), { username: "", password: "" });
  const { text, image } = await READERS[what](tab);
  const cut = text.length > MAX_CHARACTERS ? ", cut short" : "";
  const label = `${what[0].toUpperCase()}${what.slice(1)} of ${address.host || "a local page"}${cut}`;
  const body = `${tab.title}\n${address}\n\n${text}`.trim().toWellFormed();
  const attachment = { type: "attachment", label, text: body, untrusted: true };
  return { label, attachments: image ? [attachment, image] : [attachment] };
}
