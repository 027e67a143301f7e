// Requests. Paths are relative, so the page also works under a proxy's prefix.

/** Fires "trouble" when the server is away or wants another token. */
export const server = new EventTarget();

export const setToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => Boolean(sessionStorage.getItem("token"));

const PATIENCE_MS = 120_000;
const AWAY = [502, 503, 504];

export const get = (path, query = {}) => ask(`${path}?${new URLSearchParams(query)}`, {});
export const post = (path, body) => ask(path, { method: "POST", body: JSON.stringify(body) });

/** The reply's JSON, with its `headers` attached. */
async function ask(url, options) {
  const token = hasToken() && { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const headers = { "Content-Type": "application/json", ...token };
  let reply, content;
  try {
    reply = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    content = JSON.parse(await reply.text(), withWholeIds);
  } catch {
    throw troubled(0, "The server does not answer.");
  }
  if (reply.ok) return Object.assign(content, { headers: reply.headers });
  if (reply.status === 401) throw troubled(401, "The server needs its token.");
  throw AWAY.includes(reply.status) ? troubled(0, "The server does not answer.") : new Error(content.detail);
}

function troubled(status, message) {
  server.dispatchEvent(new CustomEvent("trouble", { detail: status }));
  return Object.assign(new Error(message), { isTrouble: true });
}

/** An id may be an integer too large for a JavaScript number. */
function withWholeIds(key, value, context) {
  return key === "id" && typeof value === "number" ? (context?.source ?? String(value)) : value;
}
