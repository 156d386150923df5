// Makes requests to the service. The API key is kept until the tab closes, and sent only in a header.

const KEY = "raptor-key";
const TIMEOUT_MS = 30_000;

/** `status` is 0 when there was no answer at all. */
export class Failure extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const forgetKey = () => sessionStorage.removeItem(KEY);

export function useKey(key) {
  // A header can hold only bytes, so the key is encoded as UTF-8.
  sessionStorage.setItem(KEY, String.fromCharCode(...new TextEncoder().encode(key.trim())));
}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  let reply, body;
  try {
    reply = await fetch(`${path}?${new URLSearchParams(given)}`, {
      headers: hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    body = await reply.json();
  } catch {
    throw new Failure(reply && !reply.ok ? reply.status : 0, "the service is not answering");
  }
  if (!reply.ok) throw new Failure(reply.status, body.detail || `the service answered ${reply.status}`);
  return body;
}
