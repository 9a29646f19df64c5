// Calls to the server. Each failure becomes an Error whose message is fit to show.
export const SECONDS = 20;
export const access = { token: "", onChecked() {} };

export async function call(path, { method = "GET", body, seconds = SECONDS, stop = new AbortController() } = {}) {
  const late = new Error(`The server did not answer within ${seconds} seconds.`);
  const timer = setTimeout(() => stop.abort(late), seconds * 1000);
  // A header takes no character past Latin-1, so the token goes as its UTF-8 bytes.
  const token = String.fromCharCode(...new TextEncoder().encode(access.token));
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  let response, text;
  try {
    response = await fetch(path, { method, headers, body: JSON.stringify(body), signal: stop.signal });
    text = await response.text();
  } catch {
    throw stop.signal.reason ?? new Error("The server cannot be reached. Check that it is running.");
  } finally {
    clearTimeout(timer);
  }
  access.onChecked(response.status !== 401);
  if (response.status === 401) throw new Error(token ? "That token is wrong." : "This server needs its token.");
  const reply = parsed(text);
  if (response.ok && reply) return reply;
  const status = `${response.status} ${response.statusText}`.trim();
  throw new Error(reply?.error?.message ?? `The server, or a proxy in front of it, gave no usable answer (HTTP ${status}).`);
}

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
