// Text that must be seen exactly: code, output and diffs.

import { diffLines } from "diff";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

/** Controls and overrides could hide or reorder what a command does, so each is shown by its number. */
export function exact(text: string): string {
  return text.replace(/(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu, (char) => `‹U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`);
}

export function Code({ text, language }: { text: string; language?: string }): JSX.Element {
  const [isCopied, setCopied] = useState(false);
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  const lines = exact(text.replaceAll("\r\n", "\n"));
  return (
    <div class="code">
      <pre tabIndex={0}>{language === "diff" ? lines.split("\n").map(diffLine) : lines}</pre>
      <button onClick={copy} onBlur={() => setCopied(false)}>{isCopied ? "Copied" : "Copy"}</button>
    </div>
  );
}

export function Diff({ before, after }: { before: string; after: string }): JSX.Element {
  const lines = diffLines(before, after).flatMap(({ added, removed, value }) => {
    const sign = added ? "+" : removed ? "-" : " ";
    return value.replace(/\n$/, "").split("\n").map((line) => `${sign} ${line}`);
  });
  return <Code text={lines.join("\n")} language="diff" />;
}

function diffLine(line: string): JSX.Element {
  const kind = line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : "";
  return <span class={`line ${kind}`}>{line}{"\n"}</span>;
}
