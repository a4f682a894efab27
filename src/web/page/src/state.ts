// All that the page knows.

import type * as acp from "@agentclientprotocol/sdk";
import type { Session } from "./session";
import type { Link, RpcError } from "./socket";

export interface Target {
  cwd: string;
  sessionId?: string;
}

export interface Folders {
  /** Where Stratum was started, if that is a project. */
  cwd: string | null;
  home: string;
  /** A new session in this folder is a plain conversation. */
  conversations: string;
}

export type Tab = "Changes" | "Servers" | "Hosts" | "Jobs" | "Decisions";

export const state = {
  link: "connecting" as Link,
  folders: undefined as Folders | undefined,
  listed: [] as acp.SessionInfo[],
  /** How many pages of the list are shown, and whether there is another. */
  pages: 1,
  hasMore: false,
  /** With none, the page shows its start. */
  target: undefined as Target | undefined,
  current: undefined as Session | undefined,
  /** Why the target did not open. `current` is then what was saved of it, if anything. */
  failure: undefined as RpcError | undefined,
  panel: undefined as Tab | undefined,
  isSettingUp: false,
  isPickingFolder: false,
  hasSidebar: true,
};

let draw = (): void => {};
let isDrawDue = false;

export function drawWith(redraw: () => void): void {
  draw = redraw;
}

export function change(changes: Partial<typeof state> = {}): void {
  Object.assign(state, changes);
  draw();
}

/** For updates, of which thousands can come in a moment. */
export function drawSoon(): void {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    draw();
  });
}

export function folderName(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}

/** The folder whose sessions are listed together with those of `cwd`. */
export function projectOf(cwd: string): string {
  const root = state.folders?.conversations;
  return root && cwd.slice(0, -folderName(cwd).length - 1) === root ? root : cwd;
}

export function isConversation(cwd: string): boolean {
  return projectOf(cwd) === state.folders?.conversations;
}

export function withTilde(path: string): string {
  const home = state.folders?.home;
  return home && path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
