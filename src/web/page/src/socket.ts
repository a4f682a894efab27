// JSON-RPC on the WebSocket, and the token that opens it.

export type Id = number | string;

/** What keeps a session from opening, where the page can do something about it. */
interface Obstacle {
  /** The settings that need trust. */
  untrusted?: string;
  needsProvider?: boolean;
}

export class RpcError extends Error {
  constructor(
    message: string,
    readonly code = 0,
    readonly data?: Obstacle,
  ) {
    super(message);
  }
}

export interface Incoming {
  id?: Id;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: Obstacle };
}

const RECONNECT_MS = 1000;
const LOST = "The connection to Stratum is lost.";
const pending = new Map<Id, (reply: Incoming) => void>();
let socket: WebSocket | undefined;
let requests = 0;

/** Null if the server knows neither the link's code nor the token that this tab holds. */
async function token(): Promise<string | null> {
  for (const body of [location.hash.slice(1), sessionStorage.getItem("token")]) {
    // Without a referrer policy that allows it, the Origin would be "null".
    const reply = body ? await fetch("/token", { method: "POST", body, referrerPolicy: "same-origin" }) : null;
    history.replaceState(null, "", "/");
    if (reply?.ok) {
      sessionStorage.setItem("token", await reply.text());
      return sessionStorage.getItem("token");
    }
  }
  return null;
}

export type Link = "connecting" | "open" | "lost" | "locked";

/** Connects, and connects again whenever the socket closes. */
export async function connect(onLink: (link: Link) => void, onCall: (call: Incoming) => void): Promise<void> {
  const retry = (): void => {
    for (const settle of pending.values()) settle({ error: { code: 0, message: LOST } });
    pending.clear();
    onLink("lost");
    setTimeout(() => void connect(onLink, onCall), RECONNECT_MS);
  };
  const secret = await token().catch(retry);
  if (secret === null) onLink("locked");
  if (!secret) return;
  socket = new WebSocket(`ws://${location.host}/acp`, ["acp", secret]);
  socket.addEventListener("open", () => onLink("open"));
  socket.addEventListener("close", retry);
  socket.addEventListener("message", ({ data }: MessageEvent<string>) => {
    const message = JSON.parse(data) as Incoming;
    if (message.method) return onCall(message);
    pending.get(message.id ?? "")?.(message);
    pending.delete(message.id ?? "");
  });
}

export function send(message: object): boolean {
  if (socket?.readyState !== WebSocket.OPEN) return false;
  socket.send(JSON.stringify({ jsonrpc: "2.0", ...message }));
  return true;
}

export function request<T>(method: string, params: object): Promise<T> {
  return new Promise((resolve, reject) => {
    const id = ++requests;
    if (!send({ id, method, params })) return reject(new RpcError(LOST, UNSENT));
    pending.set(id, ({ result, error }) =>
      error ? reject(new RpcError(error.message, error.code, error.data)) : resolve(result as T),
    );
  });
}

/** The code of a request that never left. */
export const UNSENT = -1;
