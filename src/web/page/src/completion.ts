// What can complete the draft: a command after "/", or a path after "@".

import { useView } from "./reply";
import type { Session } from "./session";

const MAX_PATHS = 30;
const MENTION = /(?:^|[^\w@.])@("[^"\n]*|[^\s"@]*)$/;

export interface Completion {
  label: string;
  detail?: string;
  /** All that stands before the caret once it is taken. */
  text: string;
}

export function useCompletions({ commands, cwd, draft }: Session, caret: number): Completion[] {
  const before = draft.slice(0, caret);
  const mention = MENTION.exec(before);
  const typed = mention?.[1]?.replace(/^"/, "") ?? "";
  // Outside the project only one folder is listed at a time.
  const folder = /^(~|\.\.?)?\/(.*\/)?/.exec(typed)?.[0] ?? "";
  const { value } = useView<{ paths: string[] }>(mention ? { of: "files", cwd, folder } : undefined);
  if (mention) {
    const start = before.slice(0, before.length - (mention[1] ?? "").length);
    return matching(value?.paths ?? [], typed).map((path) => ({ label: path, text: start + written(path) }));
  }
  if (!/^\/\S*$/.test(draft)) return [];
  const named = commands.filter(({ name }) => name.startsWith(draft.slice(1)));
  return named.map(({ name, description }) => ({ label: `/${name}`, detail: description, text: `/${name} ` }));
}

/** Those whose name starts with what is typed come first. */
function matching(paths: string[], typed: string): string[] {
  const wanted = typed.toLowerCase();
  const found = paths.filter((path) => path.toLowerCase().includes(wanted) && !(path === typed && path.endsWith("/")));
  const rank = (path: string): number => (path === typed ? 0 : `/${path}`.toLowerCase().includes(`/${wanted}`) ? 1 : 2);
  return found.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_PATHS);
}

/** A folder stays open, to go on into it. */
function written(path: string): string {
  const quote = /\s/.test(path) ? '"' : "";
  return path.endsWith("/") ? quote + path : `${quote}${path}${quote} `;
}
