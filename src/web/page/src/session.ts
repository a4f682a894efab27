// One session, as its updates build it.

import type * as acp from "@agentclientprotocol/sdk";
import type { Id } from "./socket";

export type Item =
  | { kind: "user" | "reply" | "thought" | "patch"; text: string }
  | { kind: "note"; text: string; severity: string }
  | { kind: "ending"; summary: string; files: number }
  | { kind: "pick"; command: string; menu: Menu }
  | CallItem;

export interface CallItem {
  kind: "call";
  call: acp.ToolCall;
  subagent?: Subagent;
  /** What the subagent has done so far. */
  steps: string[];
}

export interface Subagent {
  name: string;
  task: string;
  state: string;
  steps: number;
  tokens: number;
}

export interface Menu {
  title: string;
  choices: { value: string; label: string; detail: string }[];
  selected: string | null;
}

export type Question =
  | { id: Id; kind: "permission"; request: acp.RequestPermissionRequest }
  | { id: Id; kind: "form"; request: FormRequest };

export interface FormRequest {
  sessionId: string;
  message: string;
  url?: string;
  requestedSchema?: { properties?: Record<string, Field>; required?: string[] };
}

export interface Field {
  type?: string;
  title?: string;
  description?: string;
  default?: string | number | boolean | string[];
  enum?: string[];
  oneOf?: { const: string; title?: string }[];
  anyOf?: { const: string; title?: string }[];
  items?: Field;
  minimum?: number;
  maximum?: number;
  _meta?: { stratum?: { isSecret?: boolean } };
}

/** What Stratum tells a page, and the protocol has no update for. */
export interface News {
  isBusy?: boolean;
  isClosed?: boolean;
  /** What began the turn, perhaps in another tab. */
  typed?: string | null;
  queued?: string[];
  /** Inputs that belong back in the draft. */
  returned?: string[];
  /** The reply that is being written is void. */
  discards?: boolean;
  /** The whole transcript follows afresh. */
  restarts?: boolean;
  updates?: acp.SessionUpdate[];
  ended?: { summary: string; files: number };
  patch?: string;
  pick?: { command: string; menu: Menu };
  /** The user has asked for that session, or for a new one. */
  opens?: { sessionId?: string };
}

export class Session {
  /** An item that changes is replaced, so that the others are not drawn again. */
  items: Item[] = [];
  plan: acp.PlanEntry[] = [];
  commands: acp.AvailableCommand[] = [];
  options: acp.SessionConfigOption[] = [];
  usage?: acp.UsageUpdate;
  question?: Question;
  queued: string[] = [];
  images: acp.ImageContent[] = [];
  isBusy = false;
  isClosed = false;
  /** This tab has given it an input or changed an option, and so goes on following it. */
  isUsed = false;
  /** Grows whenever files may have changed. */
  revision = 0;
  private calls = new Map<string, number>();
  private typed: string;

  constructor(
    readonly id: string,
    public cwd: string,
  ) {
    this.typed = storedDraft(id);
  }

  get draft(): string {
    return this.typed;
  }

  set draft(text: string) {
    this.typed = text;
    try {
      sessionStorage.setItem(`draft ${this.id}`, text);
    } catch {
      // A draft that is too large to store can still be sent.
    }
  }

  /** Puts inputs back, before what is being typed. */
  restore(inputs: string[]): void {
    this.draft = [...inputs, this.draft].filter(Boolean).join("\n\n");
  }

  follow(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        this.items.push({ kind: "user", text: textOf(update.content) });
        break;
      case "agent_message_chunk":
        this.write("reply", textOf(update.content));
        break;
      case "agent_thought_chunk":
        this.write("thought", textOf(update.content));
        break;
      case "tool_call":
        // One with no tool stands for a question, which has a card of its own here.
        if (!update.name) break;
        this.calls.set(update.toolCallId, this.items.push({ kind: "call", call: update, steps: [] }) - 1);
        break;
      case "tool_call_update":
        this.updateCall(update);
        break;
      case "notice":
        this.note(update.title, update.severity);
        break;
      case "plan":
        this.plan = update.entries;
        break;
      case "available_commands_update":
        this.commands = update.availableCommands;
        break;
      case "config_option_update":
        this.options = update.configOptions;
        break;
      case "usage_update":
        this.usage = update;
        break;
      case "session_info_update":
        this.hear(newsOf(update));
        for (const inner of newsOf(update).updates ?? []) this.follow(inner);
    }
  }

  isBlank(): boolean {
    return this.items.every(({ kind }) => kind === "note");
  }

  note(text: string, severity: string): void {
    this.items.push({ kind: "note", text, severity });
  }

  private hear({ isBusy, isClosed, typed, queued, returned, discards, restarts, ended, patch, pick }: News): void {
    if (restarts) {
      this.items = [];
      this.calls.clear();
    }
    if (discards && this.items.at(-1)?.kind === "reply") this.items.pop();
    if (typed) this.items.push({ kind: "user", text: typed });
    if (ended) this.items.push({ kind: "ending", ...ended });
    if (patch) this.items.push({ kind: "patch", text: patch });
    if (pick) this.items.push({ kind: "pick", ...pick });
    if (returned) this.restore(returned);
    if (isBusy === false) this.revision++;
    this.isClosed = isClosed ?? this.isClosed;
    this.isBusy = !this.isClosed && (isBusy ?? this.isBusy);
    this.queued = queued ?? this.queued;
  }

  private write(kind: "reply" | "thought", text: string): void {
    const last = this.items.at(-1);
    if (last?.kind === kind) this.items[this.items.length - 1] = { kind, text: last.text + text };
    else this.items.push({ kind, text });
  }

  private updateCall({ toolCallId, status, content, _meta }: acp.ToolCallUpdate): void {
    const index = this.calls.get(toolCallId) ?? -1;
    const item = this.items[index];
    if (item?.kind !== "call") return;
    const { subagent, step } = (_meta?.stratum ?? {}) as { subagent?: Subagent; step?: string };
    this.items[index] = {
      kind: "call",
      call: { ...item.call, status: status ?? item.call.status, content: content ?? item.call.content },
      subagent: subagent ?? item.subagent,
      steps: step ? [...item.steps, step] : item.steps,
    };
  }
}

export function storedDraft(sessionId: string): string {
  return sessionStorage.getItem(`draft ${sessionId}`) ?? "";
}

export function newsOf(update: acp.SessionUpdate): News {
  return (update.sessionUpdate === "session_info_update" && update._meta?.stratum) || {};
}

export function textOf(block: acp.ContentBlock): string {
  return block.type === "text" ? block.text : "";
}
