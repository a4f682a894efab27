// Modal dialogs.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useView } from "./reply";
import { change, state, withTilde } from "./state";
import { open } from "./store";

interface Props {
  title: string;
  action: string;
  isRisky?: boolean;
  submit: (fields: FormData) => void;
  close: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, action, isRisky, submit, close, children }: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const onSubmit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    dialog.current?.close();
    submit(new FormData(event.currentTarget));
  };
  return (
    <dialog ref={dialog} class="card" aria-label={title} onClose={close}>
      <form class="stack" onSubmit={onSubmit}>
        <h2>{title}</h2>
        {children}
        <div class="buttons end">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class={isRisky ? "primary risky" : "primary"}>{action}</button>
        </div>
      </form>
    </dialog>
  );
}

/** A browser's own dialog gives no path, and through a tunnel it would show the wrong machine. */
export function FolderDialog(): JSX.Element {
  const home = state.folders?.home ?? "";
  const [typed, setTyped] = useState("~/");
  const path = typed.trim().replace(/^~(?=$|[/\\])/, () => home);
  const folder = path.replace(/[^/\\]*$/, "");
  const { value } = useView<{ paths: string[] }>(folder ? { of: "files", cwd: home, folder } : undefined);
  const folders = value?.paths.filter((found) => found.endsWith("/") && !found.startsWith(`${folder}.`)) ?? [];
  return (
    <Dialog
      title="Open a project"
      action="Open"
      submit={() => void open({ cwd: path })}
      close={() => change({ isPickingFolder: false })}
    >
      <label>
        Folder
        <input
          required
          list="folders"
          autocomplete="off"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <datalist id="folders">
        {folders.map((found) => (
          <option value={typed.startsWith("~") ? withTilde(found) : found} />
        ))}
      </datalist>
    </Dialog>
  );
}
