// Talks to `aurart serve`.

const NEWLINE = 10;

export class ServerError extends Error {
  constructor({ error, message }) {
    super(message);
    this.reason = error;
  }
}

export const setToken = (token) => sessionStorage.setItem("token", token);

async function call(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (!response.ok) throw new ServerError(await response.json());
  return response;
}

function post(path, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return call(path, { method: "POST", body, signal });
}

export const fetchSetup = async () => (await call("page/setup")).json();

/** Draw a small picture under one look, or with no options under every look, side by side. */
export const fetchLooks = async (file, options = {}) => (await post("page/looks", { file, ...options })).blob();

/** Protect a file, and yield each part of the answer as it comes: a line of JSON, and the bytes that follow it. */
export async function* review(fields, signal) {
  const reader = (await post("page/review", fields, signal)).body.getReader();
  let rest = new Uint8Array();

  /** Collect chunks until `endIn` gives the place in one where the piece ends. */
  async function take(endIn) {
    const chunks = [];
    for (let taken = 0, end = endIn(rest, 0); ; end = endIn(rest, taken)) {
      if (end >= 0) {
        chunks.push(rest.subarray(0, end));
        rest = rest.subarray(end);
        return chunks;
      }
      chunks.push(rest);
      taken += rest.length;
      rest = (await reader.read()).value;
      if (!rest) throw new Error("The answer was cut short.");
    }
  }

  for (;;) {
    const line = await take((chunk) => (chunk.includes(NEWLINE) ? chunk.indexOf(NEWLINE) + 1 : -1));
    const decoder = new TextDecoder();
    const part = JSON.parse(line.map((chunk) => decoder.decode(chunk, { stream: true })).join(""));
    if (part.kind === "end") return;
    const content = await take((chunk, taken) => (taken + chunk.length >= part.size ? part.size - taken : -1));
    signal.throwIfAborted();
    const type = part.kind === "result" ? part.report.media_type : "image/jpeg";
    yield { ...part, blob: part.size ? new Blob(content, { type }) : null };
  }
}
