// All that the page knows, and what its user can do.

import type * as acp from "@agentclientprotocol/sdk";
import { type FormRequest, Session } from "./session";
import { connect, type Id, type Incoming, type Link, request, RpcError, send, UNSENT } from "./socket";

const LIST_MS = 2000;
/** The codes of a prompt that was refused before it began. */
const REFUSALS = [UNSENT, -32602, -32002];
const ABILITIES = { session: { notices: {} }, elicitation: { form: {}, url: {} } };

export interface Target {
  cwd: string;
  sessionId?: string;
}

export const state = {
  link: "connecting" as Link,
  listed: [] as acp.SessionInfo[],
  /** How many pages of the list are shown, and whether there is another. */
  pages: 1,
  hasMore: false,
  target: { cwd: "" } as Target,
  current: undefined as Session | undefined,
  /** Why the target did not open. */
  failure: undefined as RpcError | undefined,
  draft: sessionStorage.getItem("draft") ?? "",
  images: [] as acp.ImageContent[],
};

const joined = new Map<string, Session>();
let redraw = (): void => {};

export function change(changes: Partial<typeof state>): void {
  Object.assign(state, changes);
  if (changes.draft !== undefined) sessionStorage.setItem("draft", changes.draft);
  redraw();
}

export function start(draw: () => void): void {
  redraw = draw;
  setInterval(() => document.hidden || void list(), LIST_MS);
  void connect((link) => {
    change({ link });
    if (link === "open") void greet();
  }, hear);
}

async function greet(): Promise<void> {
  const hello = await request<acp.InitializeResponse>("initialize", { protocolVersion: 1, clientCapabilities: ABILITIES });
  const { cwd } = (hello.agentCapabilities?._meta?.stratum ?? {}) as Target;
  joined.clear();
  await Promise.all([open(JSON.parse(sessionStorage.getItem("target") ?? "null") ?? { cwd }), list()]);
}

function hear({ id = "", method, params }: Incoming): void {
  const session = joined.get((params as Partial<Target>).sessionId ?? "");
  if (method === "$/cancel_request") {
    withdraw((params as { requestId: Id }).requestId);
  } else if (session && method === "session/update") {
    restore(session.follow((params as acp.SessionNotification).update));
  } else if (session && method === "session/request_permission") {
    session.question = { id, kind: "permission", request: params as acp.RequestPermissionRequest };
  } else if (session && method === "elicitation/create") {
    session.question = { id, kind: "form", request: params as FormRequest };
  }
  redraw();
}

function withdraw(id: Id): void {
  for (const session of joined.values()) {
    if (session.question?.id === id) session.question = undefined;
  }
  send({ id, error: { code: -32800, message: "withdrawn" } });
}

function restore(inputs: string[]): void {
  if (inputs.length > 0) change({ draft: [...inputs, state.draft].filter(Boolean).join("\n\n") });
}

export async function list(): Promise<void> {
  if (state.link !== "open") return;
  const listed: acp.SessionInfo[] = [];
  let cursor: string | null | undefined;
  for (let page = 0; page < state.pages && (page === 0 || cursor); page++) {
    const reply = await request<acp.ListSessionsResponse>("session/list", { cursor });
    listed.push(...reply.sessions);
    cursor = reply.nextCursor;
  }
  change({ listed, hasMore: Boolean(cursor) });
}

/** `trusted` is the text of the settings that the user has accepted. */
export async function open(target: Target, trusted?: string): Promise<void> {
  const { cwd, sessionId } = target;
  // One in which nothing was said is in no list, so it is used again and not left behind.
  const known = sessionId ? joined.get(sessionId) : [...joined.values()].find((session) => session.cwd === cwd && session.isBlank());
  change({ target, current: undefined, failure: undefined });
  try {
    const session = known?.isClosed === false ? known : await join(target, trusted);
    if (state.target !== target) return;
    sessionStorage.setItem("target", JSON.stringify({ cwd, sessionId: session.id }));
    change({ current: session });
  } catch (error) {
    // A session in which nothing was said has no file, and is gone once Stratum restarts.
    if (sessionId && (error as RpcError).code === -32002) return open({ cwd });
    if (state.target === target) change({ failure: error as RpcError });
  }
}

async function join({ cwd, sessionId }: Target, trusted?: string): Promise<Session> {
  // The history comes before the reply.
  if (sessionId) joined.set(sessionId, new Session(sessionId, cwd));
  try {
    const params = { cwd, sessionId, mcpServers: [], _meta: { stratum: { trusted } } };
    const reply = await request<acp.NewSessionResponse>(sessionId ? "session/load" : "session/new", params);
    const session = joined.get(reply.sessionId) ?? new Session(reply.sessionId, cwd);
    session.options = reply.configOptions ?? [];
    joined.set(session.id, session);
    return session;
  } catch (error) {
    joined.delete(sessionId ?? "");
    throw error;
  }
}

/** During a turn, words steer it. An image waits for a turn of its own. */
export async function say(session: Session, text: string, images: acp.ImageContent[] = []): Promise<void> {
  const sessionId = session.id;
  const prompt = [{ type: "text", text }, ...images.map((image) => ({ ...image, type: "image" }))];
  const isLine = images.length === 0 && (session.isBusy || /^[!/]/.test(text));
  try {
    await (isLine ? request("_stratum/steer", { sessionId, text }) : request("session/prompt", { sessionId, prompt }));
  } catch (error) {
    // Any other failure has come as an update, to every tab.
    if (!REFUSALS.includes((error as RpcError).code)) return;
    session.note((error as RpcError).message, "error");
    restore([text]);
    change({ images: [...images, ...state.images] });
  }
  await list();
}

export function answer(session: Session, result: object): void {
  if (session.question && send({ id: session.question.id, result })) session.question = undefined;
  redraw();
}

export function stop(session: Session): void {
  send({ method: "session/cancel", params: { sessionId: session.id } });
}

export async function choose(session: Session, configId: string, value: string): Promise<void> {
  const params = { sessionId: session.id, configId, value };
  const reply = await reporting(request<acp.SetSessionConfigOptionResponse>("session/set_config_option", params));
  session.options = reply?.configOptions ?? session.options;
  redraw();
}

export async function rename(session: Session, title: string): Promise<void> {
  await reporting(request("_stratum/rename", { sessionId: session.id, title }));
  await list();
}

export async function end(session: Session, method: "session/close" | "session/delete"): Promise<void> {
  if (!(await reporting(request(method, { sessionId: session.id })))) return;
  joined.delete(session.id);
  await Promise.all([open({ cwd: session.cwd }), list()]);
}

async function reporting<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply;
  } catch (error) {
    state.current?.note((error as Error).message, "error");
    redraw();
    return undefined;
  }
}
