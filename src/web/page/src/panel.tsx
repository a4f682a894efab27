// Beside the transcript: the changes, and what the session has around it.

import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Changes } from "./changes";
import { exact } from "./code";
import { Dialog } from "./dialog";
import { IconButton } from "./icons";
import { useView } from "./reply";
import type { Session } from "./session";
import { change, state, type Tab } from "./state";
import { say } from "./store";

const TABS: Tab[] = ["Changes", "Servers", "Hosts", "Jobs", "Decisions"];
const DECISIONS_AT_ONCE = 100;

interface Overview {
  servers: { name: string; kind: string; state: string; tools: number; error: string | null }[];
  hosts: { alias: string; address: string; isConnected: boolean; isUnknown: boolean }[];
  jobs: { id: string; what: string; state: string; isRunning: boolean }[];
  decisions: Decision[];
  faults: string[];
}

interface Decision {
  id: string;
  title: string;
  content: string;
  date: string;
}

export function Panel({ session, tab }: { session: Session; tab: Tab }): JSX.Element {
  const tabs = useRef<HTMLDivElement>(null);
  const close = (): void => change({ panel: undefined });
  useEffect(() => tabs.current?.querySelector<HTMLElement>("[aria-pressed=true]")?.focus(), []);
  return (
    <section
      class="panel"
      aria-label="Panel"
      onKeyDown={(event) => event.key === "Escape" && !document.querySelector("dialog") && close()}
    >
      <div class="tabs" ref={tabs}>
        {TABS.map((name) => (
          <button class="plain" aria-pressed={name === tab} onClick={() => change({ panel: name })}>
            {name}
          </button>
        ))}
        <IconButton icon="close" label="Close the panel" onClick={close} />
      </div>
      <div class="stack" role="group" aria-label={tab} tabIndex={0}>
        {tab === "Changes" ? <Changes session={session} /> : <Surroundings session={session} tab={tab} />}
      </div>
    </section>
  );
}

function Surroundings({ session, tab }: { session: Session; tab: Tab }): JSX.Element {
  // The list of sessions is asked for every few seconds, and this with it.
  const { value, error } = useView<Overview>({ of: "overview", sessionId: session.id }, state.listed);
  if (!value) return <p class={error ? "note error" : "note"}>{error ?? "Loading…"}</p>;
  const { servers, hosts, jobs } = value;
  switch (tab) {
    case "Servers":
      return (
        <>
          {servers
            .toSorted((a, b) => Number(a.kind === "builtin") - Number(b.kind === "builtin"))
            .map((server) => (
              <Entry
                name={server.name}
                tone={{ ready: "good", down: "bad" }[server.state]}
                status={server.state}
                detail={`${server.kind} · ${server.tools} ${server.tools === 1 ? "tool" : "tools"}`}
                error={server.error}
              />
            ))}
          <p class="note">
            Add one with <code>stratum mcp add</code>, and then reload.
          </p>
          <div class="buttons">
            <button onClick={() => void say(session, "/reload")}>Reload the config</button>
          </div>
        </>
      );
    case "Hosts":
      if (hosts.length === 0)
        return (
          <p class="empty">
            No hosts yet. <code>stratum ssh import</code> brings those of your SSH config.
          </p>
        );
      return (
        <>
          {hosts.map((host) => (
            <Host key={host.alias} session={session} host={host} />
          ))}
        </>
      );
    case "Jobs":
      if (jobs.length === 0) return <p class="empty">No background commands.</p>;
      return (
        <>
          {jobs.map(({ id, what, state: status, isRunning }) => (
            <Entry name={id} tone={isRunning ? "good" : ""} status={status} detail={exact(what)}>
              {isRunning && (
                <button aria-label={`Stop ${id}`} onClick={() => void say(session, `/jobs stop ${id}`)}>
                  Stop
                </button>
              )}
            </Entry>
          ))}
        </>
      );
    default:
      return <Decisions session={session} overview={value} />;
  }
}

function Host({
  session,
  host: { alias, address, isConnected, isUnknown },
}: {
  session: Session;
  host: Overview["hosts"][number];
}): JSX.Element {
  const [tests, setTests] = useState(0);
  const { value, error } = useView<{ latencyMs: number }>(
    tests > 0 ? { of: "host", sessionId: session.id, alias } : undefined,
    tests,
  );
  const status = isConnected ? "connected" : isUnknown ? "key not trusted yet" : "not connected";
  return (
    <Entry
      name={alias}
      tone={error ? "bad" : isConnected ? "good" : ""}
      status={status}
      detail={value ? `${address} · ${value.latencyMs} ms` : address}
      error={error}
    >
      <button aria-label={`Test ${alias}`} onClick={() => setTests(tests + 1)}>
        Test
      </button>
    </Entry>
  );
}

function Decisions({
  session,
  overview: { decisions, faults },
}: {
  session: Session;
  overview: Overview;
}): JSX.Element {
  const [doomed, setDoomed] = useState<Decision>();
  return (
    <>
      {faults.map((fault) => (
        <p class="note error">{fault}</p>
      ))}
      {decisions.length === 0 && (
        <p class="empty">No decisions yet. The model saves those that should outlast a session.</p>
      )}
      {decisions.slice(0, DECISIONS_AT_ONCE).map((decision) => (
        <Entry name={decision.title} status={decision.date} detail={decision.content}>
          <button aria-label={`Forget ${decision.title}`} onClick={() => setDoomed(decision)}>
            Forget
          </button>
        </Entry>
      ))}
      {decisions.length > DECISIONS_AT_ONCE && (
        <p class="note">
          These are the newest of {decisions.length}. <code>/memory search</code> finds the others.
        </p>
      )}
      {doomed && (
        <Dialog
          title="Forget this decision?"
          action="Forget"
          isRisky
          submit={() => void say(session, `/memory forget ${doomed.id}`)}
          close={() => setDoomed(undefined)}
        >
          <p>{doomed.title}</p>
        </Dialog>
      )}
    </>
  );
}

interface EntryProps {
  name: string;
  tone?: string;
  status: string;
  detail: string;
  error?: string | null;
  children?: ComponentChildren;
}

function Entry({ name, tone = "", status, detail, error, children }: EntryProps): JSX.Element {
  return (
    <div class="entry">
      <div>
        <b>{name}</b> <small class={`status ${tone}`}>{status}</small>
        <p class="note">{detail}</p>
        {error && <p class="note error">{error}</p>}
      </div>
      {children}
    </div>
  );
}
