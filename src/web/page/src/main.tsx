// The page's frame, and what stands in it when no session is open.

import { type ComponentChildren, type JSX, render } from "preact";
import { useLayoutEffect, useReducer } from "preact/hooks";
import { Code } from "./code";
import { Conversation } from "./conversation";
import { FolderDialog } from "./dialog";
import { Icon } from "./icons";
import { Panel } from "./panel";
import { Setup } from "./setup";
import { Sidebar } from "./sidebar";
import type { RpcError } from "./socket";
import { drawWith, folderName, state, type Target } from "./state";
import { open, pickFolder, start } from "./store";

function App(): JSX.Element {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => {
    drawWith(redraw);
    start();
  }, []);
  const { link, current, failure, panel, isSettingUp } = state;
  if (link === "locked") {
    return (
      <main>
        <Notice title="This link no longer works">
          <p>
            A link works once, within ten minutes. For another, press Enter where <code>stratum web</code> runs.
          </p>
        </Notice>
      </main>
    );
  }
  return (
    <>
      {(state.hasSidebar || !current) && <Sidebar />}
      <main>
        {link === "lost" && (
          <p role="alert" class="banner">
            Stratum does not answer. If it is still running, your work goes on. Trying again…
          </p>
        )}
        <div class="split">
          <Content />
          {current && panel && !failure && !isSettingUp && <Panel key={current.id} session={current} tab={panel} />}
        </div>
        {state.isPickingFolder && <FolderDialog />}
      </main>
    </>
  );
}

function Content(): JSX.Element {
  const { folders, target, current, failure, isSettingUp } = state;
  if (isSettingUp || failure?.data?.needsProvider) return <Setup />;
  if (current) return <Conversation key={current.id} session={current} />;
  if (target && failure) return <Failure target={target} error={failure} />;
  if (target || !folders) return <Notice title="Opening…" />;
  return (
    <Notice title="Welcome to Stratum">
      <div class="ways">
        <button class="card" onClick={pickFolder}>
          <Icon name="folder" />
          <b>Work in a project</b>
          <small>It reads and edits the files, and runs commands. A turn can be undone.</small>
        </button>
        <button class="card" onClick={() => void open({ cwd: folders.conversations })}>
          <Icon name="chat" />
          <b>Just talk</b>
          <small>Ask, search and write, with no shell and in a folder of its own.</small>
        </button>
      </div>
    </Notice>
  );
}

function Notice({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="page">
      <div class="stack">
        <h1>{title}</h1>
        {children}
      </div>
    </div>
  );
}

function Failure({ target, error }: { target: Target; error: RpcError }): JSX.Element {
  const untrusted = error.data?.untrusted;
  return untrusted ? (
    <Notice title={`Trust ${folderName(target.cwd)}?`}>
      <p>These settings can run programs, or send your keys and code elsewhere. Nothing has run yet.</p>
      <Code text={untrusted} />
      <div class="buttons">
        <button class="primary" onClick={() => void open(target, untrusted)}>
          Trust and open
        </button>
      </div>
    </Notice>
  ) : (
    <Notice title="The session did not open">
      <p class="note error">{error.message}</p>
      <div class="buttons">
        <button class="primary" onClick={() => void open(target)}>
          Try again
        </button>
        <button onClick={pickFolder}>Choose another folder</button>
      </div>
    </Notice>
  );
}

// A file that is dropped beside the composer must not replace the page.
for (const name of ["dragover", "drop"] as const) {
  window.addEventListener(name, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}
render(<App />, document.body);
