// What a turn or the whole session changed, and the ways back.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Patch } from "./patch";
import { useView } from "./reply";
import type { Session } from "./session";
import { change } from "./state";
import { say } from "./store";

const SPANS = { turn: "Last turn", session: "Whole session" };

interface Turn {
  id: number;
  typed: string;
  changedFiles: boolean;
}

export function Changes({ session }: { session: Session }): JSX.Element {
  const { id: sessionId, isBusy, revision } = session;
  const [span, setSpan] = useState("turn");
  const { value, error } = useView<{ patch: string; isCut: boolean }>(
    isBusy ? undefined : { of: "changes", sessionId, span },
    revision,
  );
  const turns = useView<{ turns: Turn[] }>({ of: "turns", sessionId }, revision).value?.turns ?? [];
  const command = (line: string) => (): void => {
    // In a narrow window the panel hides the conversation, where the command may ask something.
    if (!document.querySelector<HTMLElement>(".dock")?.offsetParent) change({ panel: undefined });
    void say(session, line);
  };
  return (
    <>
      <div class="buttons">
        <div class="segments">
          {Object.entries(SPANS).map(([name, label]) => (
            <button class="plain" aria-pressed={name === span} disabled={isBusy} onClick={() => setSpan(name)}>
              {label}
            </button>
          ))}
        </div>
        <button disabled={isBusy || !value?.patch} title="Take back the last turn's changes" onClick={command("/undo")}>
          Undo
        </button>
        <button
          disabled={isBusy || turns.length === 0}
          title="Take back an undo or a rewind"
          onClick={command("/redo")}
        >
          Redo
        </button>
      </div>
      {isBusy && <p class="note">This is brought up to date when the turn ends.</p>}
      {error && <p class="note">{error}</p>}
      {value && (value.patch ? <Patch text={value.patch} /> : <p class="empty">No file has changed.</p>)}
      {value?.isCut && (
        <p class="note warning">
          Only the first 2 MiB are shown. <code>git diff</code> has the rest.
        </p>
      )}
      {turns.length > 0 && <h2>Go back to before</h2>}
      {turns.toReversed().map(({ id, typed, changedFiles }) => (
        <div class="entry">
          <span class="title">
            {typed} {changedFiles && <small>· changed files</small>}
          </span>
          <button disabled={isBusy} aria-label={`Rewind to before message ${id}`} onClick={command(`/rewind ${id}`)}>
            Rewind
          </button>
        </div>
      ))}
    </>
  );
}
