// Saving an export as a file.

import { request } from "../api.js";

const KEPT_MILLISECONDS = 60_000;

export async function download(selection) {
  const href = URL.createObjectURL(await (await request("POST", "/export", selection)).blob());
  Object.assign(document.createElement("a"), { href, download: "tenon-conversations.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MILLISECONDS);
}
