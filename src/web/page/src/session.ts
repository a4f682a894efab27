// One session, as its updates build it.

import type * as acp from "@agentclientprotocol/sdk";
import type { Id } from "./socket";

export type Item =
  | { kind: "user" | "reply" | "thought"; text: string }
  | { kind: "note"; text: string; severity: string }
  | { kind: "call"; call: acp.ToolCall };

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
}

/** What Stratum adds for a page, since another tab may have started the turn. */
interface News {
  isBusy?: boolean;
  isClosed?: boolean;
  typed?: string | null;
  queued?: string[];
  returned?: string[];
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
  isBusy = false;
  isClosed = false;
  private calls = new Map<string, number>();

  constructor(
    readonly id: string,
    readonly cwd: string,
  ) {}

  /** Returns text that belongs back in the draft. */
  follow(update: acp.SessionUpdate): string[] {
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
        this.calls.set(update.toolCallId, this.items.push({ kind: "call", call: update }) - 1);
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
        return this.hear(update._meta?.stratum ?? {});
    }
    return [];
  }

  isBlank(): boolean {
    return this.items.every(({ kind }) => kind === "note");
  }

  note(text: string, severity: string): void {
    this.items.push({ kind: "note", text, severity });
  }

  private hear({ isBusy, isClosed, typed, queued, returned }: News): string[] {
    if (typed) this.items.push({ kind: "user", text: typed });
    this.isClosed = isClosed ?? this.isClosed;
    this.isBusy = !this.isClosed && (isBusy ?? this.isBusy);
    this.queued = queued ?? this.queued;
    return returned ?? [];
  }

  private write(kind: "reply" | "thought", text: string): void {
    const last = this.items.at(-1);
    if (last?.kind === kind) this.items[this.items.length - 1] = { kind, text: last.text + text };
    else this.items.push({ kind, text });
  }

  private updateCall({ toolCallId, status, content }: acp.ToolCallUpdate): void {
    const index = this.calls.get(toolCallId) ?? -1;
    const item = this.items[index];
    if (item?.kind !== "call") return;
    const call = { ...item.call, status: status ?? item.call.status, content: content ?? item.call.content };
    this.items[index] = { kind: "call", call };
  }
}

export function textOf(block: acp.ContentBlock): string {
  return block.type === "text" ? block.text : "";
}
