// The projects, and their sessions.

import type * as acp from "@agentclientprotocol/sdk";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { change, list, open, state } from "./store";

export function folderName(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}

export function Sidebar(): JSX.Element {
  const [query, setQuery] = useState("");
  const found = state.listed.filter(({ title, cwd }) => `${title} ${cwd}`.toLowerCase().includes(query.toLowerCase()));
  const openFolder = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    void open({ cwd: String(new FormData(event.currentTarget).get("folder")).trim() });
    event.currentTarget.reset();
  };
  return (
    <nav aria-label="Sessions">
      <p class="brand"><img src="/icon.svg" alt="" />Stratum</p>
      <button onClick={() => void open({ cwd: state.target.cwd })}>New session</button>
      <input type="search" aria-label="Search titles" placeholder="Search titles" value={query} onInput={(event) => setQuery(event.currentTarget.value)} />
      <div class="projects">
        {[...new Set(found.map(({ cwd }) => cwd))].map((cwd) => (
          <div key={cwd}>
            <p class="project" title={cwd}>
              {folderName(cwd)}
              <button aria-label={`New session in ${cwd}`} onClick={() => void open({ cwd })}>+</button>
            </p>
            {found.filter((info) => info.cwd === cwd).map((info) => <Row key={info.sessionId} info={info} />)}
          </div>
        ))}
        {found.length === 0 && <p class="note">{query ? "No title matches." : "No sessions yet."}</p>}
        {state.hasMore && <button onClick={() => (change({ pages: state.pages + 1 }), void list())}>Show older</button>}
      </div>
      <form onSubmit={openFolder}>
        <input name="folder" required aria-label="Open a folder" placeholder="Folder to open" />
      </form>
    </nav>
  );
}

function Row({ info: { sessionId, cwd, title, _meta } }: { info: acp.SessionInfo }): JSX.Element {
  const { activity } = (_meta?.stratum ?? {}) as { activity?: string | null };
  return (
    <button class="row" aria-current={sessionId === state.current?.id} onClick={() => void open({ cwd, sessionId })}>
      <span class="title">{title || "Untitled"}</span>
      {activity && activity !== "idle" && <small class={activity}>{activity}</small>}
    </button>
  );
}
