// The part of the address after `#`: which view is shown. It is also where the token arrives.

import { keepToken } from "./api.js";
import { shared } from "./ui.js";

export const route = shared(read());
addEventListener("hashchange", () => route.set(read()));

function read() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    keepToken(given.replace(/\W/g, ""));
    history.replaceState(null, "", "/");
  }
  const [, view = "", id, entry] = location.hash.split("/");
  return { view, id, entry: Number(entry) || undefined };
}

export const chatAddress = (id, entry) => `#/chat/${id}${entry ? `/${entry}` : ""}`;

/** Go there without adding to the history. */
export function redirect(address) {
  history.replaceState(null, "", address);
  route.set(read());
}
