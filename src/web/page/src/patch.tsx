// Diffs: a patch of git's, and the texts before and after an edit.

import { diffLines, diffWordsWithSpace } from "diff";
import type { ComponentChild, JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { exact } from "./code";
import { Icon } from "./icons";

/** A file with more lines starts folded, and so do those after the first few. */
const OPEN_LINES = 400;
const OPEN_FILES = 10;
/** Between lines that differ by more words, none is picked out. */
const MAX_WORD_EDITS = 12;

interface Line {
  sign: string;
  text: string;
  number?: number;
}

export function Patch({ text }: { text: string }): JSX.Element {
  const files = useMemo(
    () =>
      text
        .split(/^diff --git /m)
        .slice(1)
        .map(readFile),
    [text],
  );
  return (
    <>
      {files.map((file, index) => (
        <File key={file.name} {...file} startsOpen={index < OPEN_FILES && file.lines.length <= OPEN_LINES} />
      ))}
    </>
  );
}

function readFile(part: string): { name: string; lines: Line[] } {
  const [header = "", ...rest] = part.replace(/\n$/, "").split("\n");
  const name = /^"?a\/(.*?)"? "?b\/\1"?$/.exec(header)?.[1] ?? header;
  const start = rest.findIndex((line) => line.startsWith("@@"));
  // Such as a binary file, or a change of mode.
  if (start < 0)
    return { name, lines: rest.filter((line) => !line.startsWith("index ")).map((text) => ({ sign: "@", text })) };
  let next = 0;
  const lines = rest.slice(start).map((line): Line => {
    const sign = line.charAt(0);
    if (sign === "@") next = Number(/\+(\d+)/.exec(line)?.[1]);
    if (sign === "@" || sign === "\\") return { sign: "@", text: line };
    return { sign, text: line.slice(1), number: sign === "-" ? undefined : next++ };
  });
  return { name, lines };
}

function File({ name, lines, startsOpen }: { name: string; lines: Line[]; startsOpen: boolean }): JSX.Element {
  const [isOpen, setOpen] = useState(startsOpen);
  const count = (wanted: string): number => lines.filter(({ sign }) => sign === wanted).length;
  return (
    <details class="file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <span class="title">{exact(name)}</span>
        <span class="good">+{count("+")}</span>
        <span class="bad">−{count("-")}</span>
      </summary>
      {isOpen && <Lines lines={lines} isNumbered />}
    </details>
  );
}

export function Diff({ before, after }: { before: string; after: string }): JSX.Element {
  const lines = diffLines(before, after).flatMap(({ added, removed, value }) => {
    const sign = added ? "+" : removed ? "-" : " ";
    return value
      .replace(/\n$/, "")
      .split("\n")
      .map((text) => ({ sign, text }));
  });
  return <Lines lines={lines} />;
}

function Lines({ lines, isNumbered }: { lines: Line[]; isNumbered?: boolean }): JSX.Element {
  const row = ({ sign, number }: Line, index: number): JSX.Element => (
    <span class={`line ${{ "+": "added", "-": "removed", "@": "hunk" }[sign] ?? ""}`}>
      {isNumbered && <span class="number">{number}</span>}
      <span class="sign">{sign === "@" ? "" : sign}</span>
      <span>{words(lines, index)}</span>
    </span>
  );
  return (
    <pre class="diff" tabIndex={0}>
      {lines.map(row)}
    </pre>
  );
}

/** Where one line replaces one, the words that differ are picked out. */
function words(lines: Line[], index: number): ComponentChild {
  const shown = (at: number): string => exact(lines[at]?.text.replace(/\r$/, "") ?? "");
  const isAdded = lines[index]?.sign === "+";
  const old = isAdded ? index - 1 : index;
  const isPair = /^[^-]-\+[^+]$/.test([-1, 0, 1, 2].map((offset) => lines[old + offset]?.sign ?? " ").join(""));
  const parts = isPair && diffWordsWithSpace(shown(old), shown(old + 1), { maxEditLength: MAX_WORD_EDITS });
  if (!parts) return shown(index);
  return parts
    .filter(({ added, removed }) => !(isAdded ? removed : added))
    .map(({ added, removed, value }) => (added || removed ? <mark>{value}</mark> : value));
}
