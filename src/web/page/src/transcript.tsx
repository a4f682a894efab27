// The conversation so far.

import type * as acp from "@agentclientprotocol/sdk";
import { Component, type JSX } from "preact";
import { useState } from "preact/hooks";
import { Code, Diff, exact } from "./code";
import { Markdown } from "./markdown";
import { type Item, type Session, textOf } from "./session";

/** Only the latest are drawn, so that a long session opens and streams as quickly as a short one. */
const ITEMS_AT_ONCE = 60;
const MARKS = { pending: "○", in_progress: "●", completed: "✓", failed: "✕" };

export function Transcript({ session }: { session: Session }): JSX.Element {
  const [count, setCount] = useState(ITEMS_AT_ONCE);
  const first = Math.max(0, session.items.length - count);
  return (
    <div class="column transcript">
      {first > 0 && <button onClick={() => setCount(count + 4 * ITEMS_AT_ONCE)}>Show earlier</button>}
      {session.items.slice(first).map((item, index) => <Entry key={first + index} item={item} />)}
      {session.queued.map((text) => <p class="user queued">{text}</p>)}
      <p role="status" class="working">{session.isBusy && (session.question ? "Waiting for your answer" : "Working…")}</p>
    </div>
  );
}

class Entry extends Component<{ item: Item }> {
  override shouldComponentUpdate({ item }: { item: Item }): boolean {
    return item !== this.props.item;
  }

  render({ item }: { item: Item }): JSX.Element {
    switch (item.kind) {
      case "user":
        return <p class="user">{item.text}</p>;
      case "reply":
        return <Markdown text={item.text} />;
      case "thought":
        return <details class="thought"><summary>Reasoning</summary><p>{item.text}</p></details>;
      case "call":
        return <Call call={item.call} />;
      case "note":
        if (item.text.startsWith("diff --git")) return <Code text={item.text} language="diff" />;
        return <p class={`note ${item.severity} ${item.text.includes("\n  ") ? "listing" : ""}`}>{item.text}</p>;
    }
  }
}

function Call({ call: { title, status = "pending", content = [], kind } }: { call: acp.ToolCall }): JSX.Element {
  const isOpen = status === "in_progress" || (kind === "edit" && status === "completed");
  return (
    <details class={`call ${status}`} open={isOpen}>
      <summary><Mark status={status} /><span class="title">{exact(title)}</span></summary>
      <Contents contents={content} />
    </details>
  );
}

export function Mark({ status }: { status: acp.ToolCallStatus }): JSX.Element {
  return <span class={`mark ${status}`} role="img" aria-label={status.replace("_", " ")}>{MARKS[status]}</span>;
}

export function Contents({ contents }: { contents: acp.ToolCallContent[] }): JSX.Element {
  const show = (part: acp.ToolCallContent): JSX.Element | null =>
    part.type === "diff" ? <Diff before={part.oldText ?? ""} after={part.newText} />
    : part.type === "content" ? <Markdown text={textOf(part.content)} />
    : null;
  return <>{contents.map(show)}</>;
}
