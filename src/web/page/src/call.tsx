// The card of a tool call, and of the subagent that it started.

import type * as acp from "@agentclientprotocol/sdk";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Code, exact } from "./code";
import { Icon, type IconName } from "./icons";
import { Markdown } from "./markdown";
import { Diff } from "./patch";
import { type CallItem, type Subagent, textOf } from "./session";

const MARKS: Record<acp.ToolCallStatus, IconName> = {
  pending: "circle",
  in_progress: "arc",
  completed: "check",
  failed: "close",
};
const VERBS = new Map(
  Object.entries({
    read_file: "Read",
    list_directory: "List",
    edit_file: "Edit",
    write_file: "Write",
    exec: "Run",
    grep: "Search",
    glob: "Find",
    web_fetch: "Fetch",
    web_search: "Search the web",
    delegate_task: "Delegate",
    job: "Job",
    present_plan: "Plan",
    update_plan: "Step",
    todo: "To do",
    question: "Ask",
  }),
);

export function Call({ item: { call, subagent, steps } }: { item: CallItem }): JSX.Element {
  const { title, status = "pending", content = [], kind } = call;
  const name = call.name ?? "";
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? (status === "in_progress" || (kind === "edit" && status === "completed"));
  const toggle = (event: Event): void => {
    event.preventDefault();
    choose(!isOpen);
  };
  return (
    <details class={`call ${status}`} open={isOpen}>
      <summary onClick={toggle}>
        <Mark status={status} />
        <b>{subagent?.name ?? VERBS.get(name) ?? exact(name)}</b>
        <span class="title">{exact(subagent?.task ?? title.slice(name.length).trim())}</span>
        {subagent && <small>{tally(subagent)}</small>}
        <Icon name="chevron" />
      </summary>
      {isOpen && (
        <div class="stack">
          {steps.length > 0 && (
            <ul class="tree">
              {steps.map((step) => (
                <li class="title">{exact(step)}</li>
              ))}
            </ul>
          )}
          {!subagent && <Input call={call} />}
          <Contents contents={content} />
        </div>
      )}
    </details>
  );
}

/** What the title and the result leave out. */
function Input({ call: { name, title, kind, rawInput, content = [] } }: { call: acp.ToolCall }): JSX.Element | null {
  const input = (rawInput ?? {}) as Record<string, unknown>;
  if (content.some(({ type }) => type === "diff")) return null;
  if (name === "write_file")
    return <Code text={String(input.content)} language={String(input.path).split(".").at(-1)} />;
  if (name === "exec")
    return title.endsWith(String(input.command)) ? null : <Code text={String(input.command)} language="bash" />;
  return kind === "other" && Object.keys(input).length > 0 ? (
    <Code text={JSON.stringify(input, null, 2)} language="json" />
  ) : null;
}

function tally({ state, steps, tokens }: Subagent): string {
  return `${state.replace("_", " ")} · ${steps} ${steps === 1 ? "step" : "steps"} · ${tokens.toLocaleString("en")} tokens`;
}

export function Mark({ status }: { status: acp.ToolCallStatus }): JSX.Element {
  return (
    <span class={`mark ${status}`} role="img" aria-label={status.replace("_", " ")}>
      <Icon name={MARKS[status]} />
    </span>
  );
}

export function Contents({ contents }: { contents: acp.ToolCallContent[] }): JSX.Element {
  const show = (part: acp.ToolCallContent): JSX.Element | null => {
    if (part.type === "diff") return <Diff before={part.oldText ?? ""} after={part.newText} />;
    return part.type === "content" ? <Markdown text={textOf(part.content)} /> : null;
  };
  return <>{contents.map(show)}</>;
}
