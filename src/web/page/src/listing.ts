// The list of sessions, and what it tells of work that goes on out of sight.

import type * as acp from "@agentclientprotocol/sdk";
import { tellShell } from "./shell";
import { request } from "./socket";
import { change, state } from "./state";

/** A shorter turn ends in silence. */
const LONG_TURN_MS = 10_000;

interface Standing {
  activity?: "idle" | "working" | "waiting" | null;
  jobs?: number | null;
  excerpt?: string | null;
}

/** The sessions that are at work, by id. */
const busy = new Map<string, { since: number; isWaiting: boolean }>();
let latest = 0;

export function standing(info: acp.SessionInfo): Standing {
  return info._meta?.stratum ?? {};
}

export function isAnyBusy(): boolean {
  return busy.size > 0;
}

export async function list(): Promise<void> {
  if (state.link !== "open") return;
  const number = ++latest;
  const listed: acp.SessionInfo[] = [];
  let cursor: string | null | undefined;
  try {
    for (let page = 0; page < state.pages && (page === 0 || cursor); page++) {
      const reply = await request<acp.ListSessionsResponse>("session/list", { cursor });
      listed.push(...reply.sessions);
      cursor = reply.nextCursor;
    }
  } catch {
    // The banner tells of a lost connection, and the list is asked for again soon.
    return;
  }
  if (number !== latest) return;
  listed.forEach(announce);
  const standings = listed.map(standing);
  tellShell({
    type: "work",
    sessions: standings.filter(({ activity, jobs }) => jobs || (activity ?? "idle") !== "idle").length,
  });
  document.title = standings.some(({ activity }) => activity === "waiting") ? "Stratum: waiting for you" : "Stratum";
  change({ listed, hasMore: Boolean(cursor) });
}

function announce(info: acp.SessionInfo): void {
  const { activity } = standing(info);
  const before = busy.get(info.sessionId);
  const notify = (summary: string): void => tellShell({ type: "notify", summary, body: info.title ?? "" });
  if ((activity ?? "idle") === "idle") {
    if (before && Date.now() - before.since >= LONG_TURN_MS) notify("Stratum has finished");
    busy.delete(info.sessionId);
    return;
  }
  if (activity === "waiting" && !before?.isWaiting) notify("Stratum is waiting for you");
  busy.set(info.sessionId, { since: before?.since ?? Date.now(), isWaiting: activity === "waiting" });
}
