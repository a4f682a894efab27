// The projects, and their sessions.

import type * as acp from "@agentclientprotocol/sdk";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Icon, IconButton } from "./icons";
import { list, standing } from "./listing";
import { useReply, useSettled } from "./reply";
import { change, folderName, isConversation, projectOf, state } from "./state";
import { open, pickFolder } from "./store";

const AGES = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;

export function Sidebar(): JSX.Element {
  const box = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState("");
  const query = useSettled(typed.trim());
  const search = useReply<acp.ListSessionsResponse>(
    "session/list",
    query ? { _meta: { stratum: { query } } } : undefined,
    state.listed.length,
  );
  const found = query ? (search.value?.sessions ?? []) : state.listed;
  const here = state.target && projectOf(state.current?.cwd ?? state.target.cwd);
  useEffect(() => {
    const focusSearch = (event: KeyboardEvent): void => {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      box.current?.select();
    };
    window.addEventListener("keydown", focusSearch);
    return () => window.removeEventListener("keydown", focusSearch);
  }, []);
  const showOlder = (): void => {
    change({ pages: state.pages + 1 });
    void list();
  };
  return (
    <nav aria-label="Sessions">
      <p class="brand">
        <img src="/icon.svg" alt="" />
        Stratum
      </p>
      {here && !isConversation(here) && (
        <button class="plain" onClick={() => void open({ cwd: here })}>
          <Icon name="compose" />
          New session
        </button>
      )}
      <button class="plain" onClick={() => state.folders && void open({ cwd: state.folders.conversations })}>
        <Icon name="chat" />
        New conversation
      </button>
      <button class="plain" onClick={pickFolder}>
        <Icon name="folder" />
        Open a project
      </button>
      <label class="search">
        <Icon name="search" />
        <input
          ref={box}
          type="search"
          aria-label="Search"
          aria-keyshortcuts="Control+K"
          placeholder="Search"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <div class="projects">
        {[...new Set(found.map(({ cwd }) => projectOf(cwd)))].map((project) => (
          <div key={project}>
            <p class="project" title={project}>
              <span class="title">{isConversation(project) ? "Conversations" : folderName(project)}</span>
              <IconButton icon="plus" label={`New session in ${project}`} onClick={() => void open({ cwd: project })} />
            </p>
            {found
              .filter(({ cwd }) => projectOf(cwd) === project)
              .map((info) => (
                <Row key={info.sessionId} info={info} />
              ))}
          </div>
        ))}
        {found.length === 0 && (
          <p class="note">
            {query ? (search.error ?? (search.value ? "No session matches." : "Searching…")) : "No sessions yet."}
          </p>
        )}
        {state.hasMore && !query && (
          <button class="plain" onClick={showOlder}>
            Show older
          </button>
        )}
      </div>
      <button class="plain" onClick={() => change({ isSettingUp: true })}>
        <Icon name="server" />
        Add a model
      </button>
    </nav>
  );
}

function Row({ info }: { info: acp.SessionInfo }): JSX.Element {
  const { sessionId, cwd, title, updatedAt } = info;
  const { activity, excerpt } = standing(info);
  return (
    <button
      class="plain row"
      aria-current={sessionId === state.current?.id}
      onClick={() => void open({ cwd, sessionId })}
    >
      <span class="title">{title || "Untitled"}</span>
      {activity && activity !== "idle" ? (
        <small class={activity}>{activity}</small>
      ) : (
        <small aria-hidden="true">{age(updatedAt)}</small>
      )}
      {excerpt && <small class="excerpt">{excerpt}</small>}
    </button>
  );
}

function age(time?: string | null): string {
  const passed = Date.now() - Date.parse(time ?? "");
  const [unit, length] = AGES.find(([, least]) => passed >= least) ?? [];
  return length ? `${Math.floor(passed / length)}${unit}` : "now";
}
