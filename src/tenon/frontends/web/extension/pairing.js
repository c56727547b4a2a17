// What the panel keeps of a Tenon: its port and its key. Each run's token follows from those; see access.py.

export const saved = () => JSON.parse(localStorage.getItem("pairing"));
export const save = (port, key) => localStorage.setItem("pairing", JSON.stringify({ port, key }));

export function readAddress(text) {
  const [, port, token] = text.match(/(?:127\.0\.0\.1|localhost):(\d+)\/?#token=(\w+)/i) ?? [];
  if (!token) throw new Error("Paste the whole address from the terminal, with its #token= part.");
  return { port: Number(port), token };
}

export async function tokenFor({ port, key }, challenge) {
  const bytes = (text) => new TextEncoder().encode(text);
  const secret = await crypto.subtle.importKey("raw", bytes(key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", secret, bytes(`${port} ${challenge}`)));
  return Array.from(signature.slice(0, 20), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
