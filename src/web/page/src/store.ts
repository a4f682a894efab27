// Opens sessions, follows them, and sends them what the user does.

import type * as acp from "@agentclientprotocol/sdk";
import { isAnyBusy, list } from "./listing";
import { type FormRequest, newsOf, Session, storedDraft } from "./session";
import { isNative, onFolderPicked, tellShell } from "./shell";
import { connect, type Id, type Incoming, request, RpcError, send, UNSENT } from "./socket";
import { change, drawSoon, type Folders, projectOf, state, type Target } from "./state";

const LIST_MS = 2000;
const INVALID = -32602;
const NOT_FOUND = -32002;
/** The codes of a prompt that was refused before it began. */
const REFUSALS = [UNSENT, INVALID, NOT_FOUND];
const ABILITIES = { session: { notices: {} }, elicitation: { form: {}, url: {} } };

const joined = new Map<string, Session>();
/** Only one session opens at a time, so that a quick change of mind leaves none behind. */
let opening = Promise.resolve();

export function start(): void {
  setInterval(() => (!document.hidden || isAnyBusy()) && void list(), LIST_MS);
  onFolderPicked((cwd) => void open({ cwd }));
  void connect((link) => {
    change({ link });
    // If the socket closes meanwhile, the next one greets again.
    if (link === "open") greet().catch(() => {});
  }, hear);
}

async function greet(): Promise<void> {
  const hello = await request<acp.InitializeResponse>("initialize", {
    protocolVersion: 1,
    clientCapabilities: ABILITIES,
  });
  const folders = hello.agentCapabilities?._meta?.stratum as Folders;
  const { images = [] } = state.current ?? {};
  const target: Target | undefined =
    JSON.parse(sessionStorage.getItem("target") ?? "null") ?? (folders.cwd ? { cwd: folders.cwd } : undefined);
  joined.clear();
  change({ folders, target });
  await Promise.all([target && open(target), list()]);
  state.current?.images.push(...images);
}

function hear({ id = "", method, params }: Incoming): void {
  const session = joined.get((params as Partial<Target>).sessionId ?? "");
  if (method === "$/cancel_request") {
    withdraw((params as { requestId: Id }).requestId);
  } else if (session && method === "session/update") {
    const { update } = params as acp.SessionNotification;
    const { opens, isBusy } = newsOf(update);
    session.follow(update);
    if (opens && session === state.current)
      void open({ cwd: opens.sessionId ? session.cwd : projectOf(session.cwd), ...opens });
    if (isBusy !== undefined || update.sessionUpdate === "usage_update") void list();
  } else if (session && method === "session/request_permission") {
    session.question = { id, kind: "permission", request: params as acp.RequestPermissionRequest };
  } else if (session && method === "elicitation/create") {
    session.question = { id, kind: "form", request: params as FormRequest };
  }
  if (method !== "session/update") void list();
  drawSoon();
}

function withdraw(id: Id): void {
  for (const session of joined.values()) {
    if (session.question?.id === id) session.question = undefined;
  }
  send({ id, error: { code: -32800, message: "withdrawn" } });
}

export function pickFolder(): void {
  if (isNative) tellShell({ type: "pickFolder" });
  else change({ isPickingFolder: true });
}

/** `trusted` is the text of the settings that the user has accepted. */
export function open(target: Target, trusted?: string): Promise<void> {
  change({ target, current: undefined, failure: undefined, isSettingUp: false, isPickingFolder: false });
  opening = opening.then(() => (state.target === target ? show(target, trusted) : undefined));
  return opening;
}

async function show(target: Target, trusted?: string): Promise<void> {
  const { cwd, sessionId } = target;
  // One in which nothing was said is in no list, so it is used again and not left behind.
  const isBlankHere = (session: Session): boolean =>
    projectOf(session.cwd) === cwd && session.isBlank() && !state.listed.some((info) => info.sessionId === session.id);
  const known = [...joined.values()].find(
    (session) => !session.isClosed && (sessionId ? session.id === sessionId : isBlankHere(session)),
  );
  const saved = sessionId ? new Session(sessionId, cwd) : undefined;
  try {
    const current = known ?? (await join(cwd, saved, trusted));
    if (state.target !== target) return;
    sessionStorage.setItem("target", JSON.stringify({ cwd: current.cwd, sessionId: current.id }));
    change({ current });
  } catch (error) {
    if (state.target !== target) return;
    const failure = error as RpcError;
    // A session in which nothing was said has no file, and is gone once it closes.
    if (saved?.isBlank() && [NOT_FOUND, INVALID].includes(failure.code)) {
      state.target = { cwd: projectOf(cwd) };
      await show(state.target);
      state.current?.restore([storedDraft(saved.id)]);
      return change();
    }
    change({ failure, current: saved?.isBlank() || failure.data ? undefined : saved });
  }
  leaveUnused();
}

async function join(cwd: string, saved: Session | undefined, trusted?: string): Promise<Session> {
  // The history comes before the reply.
  if (saved) joined.set(saved.id, saved);
  try {
    const params = { cwd, sessionId: saved?.id, mcpServers: [], _meta: { stratum: { trusted } } };
    const reply = await request<acp.NewSessionResponse>(saved ? "session/load" : "session/new", params);
    const session = saved ?? new Session(reply.sessionId, cwd);
    session.cwd = (reply._meta?.stratum as Target | undefined)?.cwd ?? cwd;
    session.options = reply.configOptions ?? [];
    joined.set(session.id, session);
    return session;
  } catch (error) {
    joined.delete(saved?.id ?? "");
    throw error;
  }
}

/** A session that was only read is let go, so that a terminal can resume it. */
function leaveUnused(): void {
  for (const session of joined.values()) {
    if (session === state.current || session.isUsed || session.draft || session.images.length > 0) continue;
    joined.delete(session.id);
    request("session/close", { sessionId: session.id, _meta: { stratum: { onlyLeaves: true } } }).catch(() => {});
  }
}

/** During a turn, words steer it. An image waits for a turn of its own. */
export async function say(session: Session, text: string, images: acp.ImageContent[] = []): Promise<void> {
  const sessionId = session.id;
  const prompt = [{ type: "text", text }, ...images.map((image) => ({ ...image, type: "image" }))];
  const isLine = images.length === 0 && (session.isBusy || /^[!/]/.test(text));
  session.isUsed = true;
  try {
    await (isLine ? request("_stratum/steer", { sessionId, text }) : request("session/prompt", { sessionId, prompt }));
  } catch (error) {
    // Any other failure has come as an update, to every tab.
    if (!REFUSALS.includes((error as RpcError).code)) return;
    session.note((error as RpcError).message, "error");
    session.restore([text]);
    session.images.unshift(...images);
    change();
  }
  await list();
}

export function answer(session: Session, result: object): void {
  if (session.question && send({ id: session.question.id, result })) session.question = undefined;
  change();
}

export function stop(session: Session): void {
  send({ method: "session/cancel", params: { sessionId: session.id } });
}

export async function choose(session: Session, configId: string, value: string): Promise<void> {
  const params = { sessionId: session.id, configId, value };
  session.isUsed = true;
  const reply = await reporting(request<acp.SetSessionConfigOptionResponse>("session/set_config_option", params));
  session.options = reply?.configOptions ?? session.options;
  change();
}

export async function rename(session: Session, title: string): Promise<void> {
  await reporting(request("_stratum/rename", { sessionId: session.id, title }));
  await list();
}

export async function end(session: Session, method: "session/close" | "session/delete"): Promise<void> {
  if (!(await reporting(request(method, { sessionId: session.id })))) return;
  joined.delete(session.id);
  await Promise.all([open({ cwd: projectOf(session.cwd) }), list()]);
}

async function reporting<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply;
  } catch (error) {
    state.current?.note((error as Error).message, "error");
    change();
    return undefined;
  }
}
