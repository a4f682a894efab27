// An open session: its header, its transcript, and what stands below that.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { attachAll, Composer } from "./composer";
import { Dialog } from "./dialog";
import { Icon, IconButton } from "./icons";
import { QuestionCard } from "./question";
import type { Session } from "./session";
import { isNative } from "./shell";
import { change, folderName, isConversation, state, withTilde } from "./state";
import { answer, end, open, rename, say } from "./store";
import { Mark } from "./call";
import { Transcript } from "./transcript";

export function Conversation({ session }: { session: Session }): JSX.Element {
  const { question, plan, cwd, id } = session;
  const obstacle = state.failure?.message ?? (session.isClosed ? "another tab has closed this session." : undefined);
  return (
    <div class="conversation" onDrop={(event) => attachAll(session, event.dataTransfer?.files)}>
      <Header session={session} />
      <Transcript session={session} />
      <div class="column dock">
        {plan.some(({ status }) => status !== "completed") && !question && (
          <ul class="card plan" aria-label="Plan" tabIndex={0}>
            {plan.map(({ status, content }) => (
              <li>
                <Mark status={status} />
                {content}
              </li>
            ))}
          </ul>
        )}
        {question && !obstacle && (
          <QuestionCard key={question.id} question={question} answer={(result) => answer(session, result)} />
        )}
        {obstacle ? (
          <div class="card obstacle" role="status">
            <p>You can only read this: {obstacle}</p>
            <button onClick={() => void open({ cwd, sessionId: id })}>Open it again</button>
          </div>
        ) : (
          <Composer session={session} />
        )}
      </div>
    </div>
  );
}

function Header({ session }: { session: Session }): JSX.Element {
  const { panel, hasSidebar, failure } = state;
  const title = state.listed.find(({ sessionId }) => sessionId === session.id)?.title;
  const isOfChanges = panel === "Changes";
  return (
    <header>
      <IconButton
        icon="sidebar"
        label="Sidebar"
        aria-expanded={hasSidebar}
        onClick={() => change({ hasSidebar: !hasSidebar })}
      />
      <h1 class="title">{title || (isConversation(session.cwd) ? "New conversation" : "New session")}</h1>
      <small class="title" title={session.cwd}>
        {isConversation(session.cwd) ? withTilde(session.cwd) : folderName(session.cwd)}
      </small>
      {!failure && (
        <>
          <button
            class="plain"
            aria-expanded={isOfChanges}
            onClick={() => change({ panel: isOfChanges ? undefined : "Changes" })}
          >
            <Icon name="diff" />
            Changes
          </button>
          <IconButton
            icon="panel"
            label="Servers, hosts, jobs and decisions"
            aria-expanded={Boolean(panel) && !isOfChanges}
            onClick={() => change({ panel: panel && !isOfChanges ? undefined : "Servers" })}
          />
        </>
      )}
      <SessionMenu session={session} title={title} />
    </header>
  );
}

function SessionMenu({ session, title }: { session: Session; title?: string | null }): JSX.Element {
  const [shown, show] = useState<"menu" | "rename" | "delete">();
  const close = (): void => show(undefined);
  const then = (act: () => unknown) => (): void => {
    close();
    act();
  };
  return (
    <div
      class="menu"
      onKeyDown={(event) => event.key === "Escape" && shown === "menu" && close()}
      onFocusOut={(event) => shown === "menu" && !event.currentTarget.contains(event.relatedTarget as Node) && close()}
    >
      <IconButton
        icon="more"
        label="Session"
        aria-expanded={shown === "menu"}
        onClick={() => show(shown ? undefined : "menu")}
      />
      {shown === "menu" && (
        <div class="card" onMouseDown={(event) => event.preventDefault()}>
          <button class="plain" disabled={!title} onClick={() => show("rename")}>
            Rename
          </button>
          <button class="plain" disabled={!title || Boolean(state.failure)} onClick={then(() => say(session, "/fork"))}>
            Go on in a copy
          </button>
          {!isNative && (
            <button class="plain" onClick={then(() => window.open("/"))}>
              Open in another tab
            </button>
          )}
          <button class="plain" onClick={then(() => end(session, "session/close"))}>
            Close, to use it in a terminal
          </button>
          <hr />
          <button class="plain risky" onClick={() => show("delete")}>
            Delete
          </button>
        </div>
      )}
      {shown === "rename" && (
        <Dialog
          title="Rename this session"
          action="Rename"
          submit={(fields) => void rename(session, String(fields.get("name")))}
          close={close}
        >
          <input
            name="name"
            aria-label="Name"
            required
            pattern=".*\S.*"
            defaultValue={title ?? ""}
            onFocus={(event) => event.currentTarget.select()}
          />
        </Dialog>
      )}
      {shown === "delete" && (
        <Dialog
          title="Delete this session?"
          action="Delete for good"
          isRisky
          submit={() => void end(session, "session/delete")}
          close={close}
        >
          <p>The conversation cannot be brought back. Your files stay as they are.</p>
        </Dialog>
      )}
    </div>
  );
}
