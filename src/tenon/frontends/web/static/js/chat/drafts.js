// What the user has written or attached and not yet sent. Each conversation has its own, and it outlives the tab.
import { complain } from "../overlays.js";
import { shared } from "../ui.js";

/** The draft of a conversation that is still being opened. */
export const NEW_CHAT = "new";

const MAX_KEPT_CHARACTERS = 1_000_000;
const STORE = "attachments";
const drafts = new Map();

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(new Error("This browser will not keep attachments through a reload."));
  });

let database;

/** Attachments can be larger than `localStorage` allows. */
async function attachmentStore() {
  if (!database) {
    const opening = indexedDB.open("drafts");
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    database = done(opening);
  }
  return (await database).transaction(STORE, "readwrite").objectStore(STORE);
}

/** Returns whether the browser had room for it. */
function storeText(id, text) {
  localStorage.removeItem(`draft ${id}`);
  if (text.length > MAX_KEPT_CHARACTERS) return false;
  try {
    if (text) localStorage.setItem(`draft ${id}`, text);
    return true;
  } catch {
    return false;
  }
}

let lastWasKept = true;

function keepText(id, text) {
  const kept = storeText(id, text);
  if (lastWasKept && !kept) complain(new Error("This draft is too long to keep. Send it before you close the page."));
  lastWasKept = kept;
}

async function keepFiles(id, files) {
  const store = await attachmentStore();
  const read = files.filter(({ parts }) => parts);
  await done(read.length ? store.put(read, id) : store.delete(id));
}

async function loadFiles(id, files) {
  const kept = await done((await attachmentStore()).get(id));
  files.watch((now) => keepFiles(id, now).catch(complain));
  files.set([...(kept ?? []), ...files.get()]);
}

/** `{text, files}`, both shared. A file is `{label, parts, untrusted}`, with null parts while the server reads it. */
export function draftOf(id) {
  if (!drafts.has(id)) {
    const draft = { text: shared(localStorage.getItem(`draft ${id}`) ?? ""), files: shared([]) };
    draft.text.watch((text) => keepText(id, text));
    draft.loaded = loadFiles(id, draft.files).catch(complain);
    drafts.set(id, draft);
  }
  return drafts.get(id);
}

/** Put a message that was not sent back, before whatever has been typed since. */
export function giveBack(id, text, files) {
  const draft = draftOf(id);
  draft.text.set([text, draft.text.get()].filter(Boolean).join("\n"));
  draft.files.set([...files, ...draft.files.get()]);
}

/** Returns what it held. */
export async function emptyDraft(id) {
  const { text, files, loaded } = draftOf(id);
  await loaded;
  const held = [text.get(), files.get()];
  text.set("");
  files.set([]);
  return held;
}

export const moveDraft = async (from, to) => giveBack(to, ...(await emptyDraft(from)));
