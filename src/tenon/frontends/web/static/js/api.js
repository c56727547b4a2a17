// Requests to the server, each with the token.

import { shared, useEffect, useState } from "./ui.js";

/** Whether the server has refused the token. */
export const lockedOut = shared(false);

export function keepToken(token) {
  localStorage.setItem("token", token);
  lockedOut.set(false);
}

/** Rejects with an Error whose `status` is the server's, or 0 if it did not answer. */
export async function request(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const payload = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`/api${path}`, { method, headers, body: payload, signal }).catch(() => {
    throw Object.assign(new Error("Tenon does not answer. Is `tenon web` still running?"), { status: 0 });
  });
  if (response.ok) return response;
  if (response.status === 401) lockedOut.set(true);
  const { error } = await response.json().catch(() => ({ error: "Tenon hit a bug; its log has the details" }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const call = async (...args) => (await request(...args)).json();

/** A path with those of `values` that are set. */
export function withQuery(path, values) {
  return `${path}?${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null))}`;
}

/** The answer to a GET, if there is a `path`, asked again when `path` or `version` changes. The last answer stays until the next is in. */
export function useData(path, version) {
  const [state, setState] = useState({});
  useEffect(() => {
    if (!path) return;
    const abort = new AbortController();
    call("GET", path, undefined, abort.signal).then(
      (data) => setState({ data, path }),
      (error) => abort.signal.aborted || setState(({ data }) => ({ data, error })),
    );
    return () => abort.abort();
  }, [path, version]);
  return state;
}

/** Rises whenever the list of conversations may have changed. */
export const listVersion = shared(0);
export const listChanged = () => listVersion.set(listVersion.get() + 1);
