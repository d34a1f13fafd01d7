// Talks to the client that shows this page, in the JSON-RPC of MCP Apps.

const PROTOCOL_VERSION = "2026-01-26";
const METHOD_NOT_FOUND = -32601;

const awaited = new Map();
const listeners = new Map();
let lastId = 0;

/** What the client can do. It is filled in by `connect`. */
export const abilities = {};

function post(message) {
  window.parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

export function request(method, params) {
  lastId += 1;
  post({ id: lastId, method, params });
  return new Promise((resolve, reject) => awaited.set(lastId, { resolve, reject }));
}

export function listen(notification, listener) {
  listeners.set(`ui/notifications/${notification}`, listener);
}

export function textOf(result) {
  return result.content?.find((block) => block.type === "text")?.text ?? "";
}

/** One of the requests in tools/panel/requests.py. */
export async function askServer(action, details) {
  const answer = JSON.parse(await callServer(action, details));
  if (!answer.parts) return answer;
  // It was too long for one message.
  const parts = answer.parts.map((offset) => callServer("part", { ticket: answer.ticket, offset }));
  return JSON.parse((await Promise.all(parts)).join(""));
}

async function callServer(action, details) {
  const call = { name: "show_files", arguments: { panel: action, ...details } };
  const result = await request("tools/call", call);
  if (result.isError) throw new Error(textOf(result));
  return textOf(result);
}

function receive({ source, data: message }) {
  if (source !== window.parent || message?.jsonrpc !== "2.0") return;
  const { id, method } = message;
  if (method === undefined) {
    if (message.error) awaited.get(id)?.reject(new Error(message.error.message));
    else awaited.get(id)?.resolve(message.result);
    awaited.delete(id);
  } else if (id === undefined) {
    listeners.get(method)?.(message.params ?? {});
  } else if (method === "ping" || method === "ui/resource-teardown") {
    post({ id, result: {} });
  } else {
    post({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
  }
}

function followTheme({ theme, styles }) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) {
    style.setProperty(name, value ?? "");
  }
}

function reportHeight() {
  const height = Math.ceil(document.body.getBoundingClientRect().height);
  post({ method: "ui/notifications/size-changed", params: { height } });
}

export async function connect() {
  window.addEventListener("message", receive);
  listen("host-context-changed", followTheme);
  const client = await request("ui/initialize", {
    appInfo: { name: "mcp-search-exec", version: "1" },
    appCapabilities: { availableDisplayModes: ["inline"] },
    protocolVersion: PROTOCOL_VERSION,
  });
  Object.assign(abilities, client.hostCapabilities);
  followTheme(client.hostContext ?? {});
  post({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(reportHeight).observe(document.body);
}
