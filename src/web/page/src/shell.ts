// The native window, when the page runs in one. `src/desktop/src/page.rs` is the other end.

type Message =
  { type: "pickFolder" } | { type: "work"; sessions: number } | { type: "notify"; summary: string; body: string };

const { ipc } = window as { ipc?: { postMessage(text: string): void } };

export const isNative = ipc !== undefined;

export function tellShell(message: Message): void {
  ipc?.postMessage(JSON.stringify(message));
}

export function onFolderPicked(open: (folder: string) => void): void {
  window.addEventListener("folderpicked", (event) => open((event as CustomEvent<string>).detail));
}
