// The page's frame, and what stands in it when no session is open.

import { type ComponentChildren, type JSX, render } from "preact";
import { useEffect, useReducer, useState } from "preact/hooks";
import { Code } from "./code";
import { Composer } from "./composer";
import { QuestionCard } from "./question";
import type { Session } from "./session";
import { folderName, Sidebar } from "./sidebar";
import type { RpcError } from "./socket";
import { answer, end, open, rename, say, start, state } from "./store";
import { Mark, Transcript } from "./transcript";

const SHORTCUTS = [
  ["Changes of the last turn", "/diff"],
  ["Changes of this session", "/diff session"],
  ["Undo the last turn", "/undo"],
  ["MCP servers", "/mcp"],
  ["Background jobs", "/jobs"],
  ["Saved decisions", "/memory"],
] as const;

function App(): JSX.Element {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  useEffect(() => start(redraw), []);
  const { link, current, failure } = state;
  if (link === "locked") {
    return (
      <main>
        <Notice title="This link no longer works">
          <p>A link works once, within ten minutes. For another, press Enter where <code>stratum web</code> runs.</p>
        </Notice>
      </main>
    );
  }
  return (
    <>
      <Sidebar />
      <main>
        {link === "lost" && <p role="alert" class="banner">Stratum does not answer. If it is still running, your work goes on. Trying again…</p>}
        {current ? <Conversation key={current.id} session={current} /> : failure ? <Failure error={failure} /> : <Notice title="Opening…" />}
      </main>
    </>
  );
}

function Notice({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return <div class="column notice"><h1>{title}</h1>{children}</div>;
}

function Failure({ error }: { error: RpcError }): JSX.Element {
  const untrusted = error.data?.untrusted;
  return untrusted ? (
    <Notice title={`Trust ${folderName(state.target.cwd)}?`}>
      <p>These settings can run programs, or send your keys and code elsewhere. Nothing has run yet.</p>
      <Code text={untrusted} />
      <button class="primary" onClick={() => void open(state.target, untrusted)}>Trust and open</button>
    </Notice>
  ) : (
    <Notice title="The session did not open">
      <p class="note error">{error.message}</p>
      <button class="primary" onClick={() => void open(state.target)}>Try again</button>
    </Notice>
  );
}

function Conversation({ session }: { session: Session }): JSX.Element {
  const { question, plan, cwd, id } = session;
  return (
    <>
      <Header session={session} />
      <section class="scroller" aria-label="Conversation" tabIndex={0}>
        <div>
          {session.isBlank() && <div class="column welcome"><h2>What shall we do in {folderName(cwd)}?</h2></div>}
          <Transcript session={session} />
        </div>
      </section>
      <div class="column dock">
        {plan.some(({ status }) => status !== "completed") && !question && (
          <ul class="card plan" aria-label="Plan" tabIndex={0}>{plan.map(({ status, content }) => <li><Mark status={status} />{content}</li>)}</ul>
        )}
        {question && !session.isClosed && <QuestionCard key={question.id} question={question} answer={(result) => answer(session, result)} />}
        {session.isClosed ? <button onClick={() => void open({ cwd, sessionId: id })}>Another tab closed this session. Open it again</button> : <Composer session={session} />}
      </div>
    </>
  );
}

function Header({ session }: { session: Session }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const title = state.listed.find(({ sessionId }) => sessionId === session.id)?.title;
  const askName = (): void => {
    const name = prompt("Name this session", title ?? "")?.trim();
    if (name) void rename(session, name);
  };
  return (
    <header>
      <h1 class="title">{title || "New session"}</h1>
      <small class="title" title={session.cwd}>{folderName(session.cwd)}</small>
      <div class="menu" onKeyDown={(event) => event.key === "Escape" && setOpen(false)} onFocusOut={(event) => event.currentTarget.contains(event.relatedTarget as Node) || setOpen(false)}>
        <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>Session</button>
        {isOpen && (
          <div class="card" onMouseDown={(event) => event.preventDefault()} onClick={() => setOpen(false)}>
            {SHORTCUTS.map(([label, command]) => <button onClick={() => void say(session, command)}>{label}</button>)}
            <hr />
            <button onClick={() => window.open("/")}>Open in another tab</button>
            <button disabled={!title} onClick={askName}>Rename</button>
            <button onClick={() => void end(session, "session/close")}>Close, to use it in a terminal</button>
            <button onClick={() => confirm("Delete this session for good? Your files stay as they are.") && void end(session, "session/delete")}>Delete</button>
          </div>
        )}
      </div>
    </header>
  );
}

render(<App />, document.body);
