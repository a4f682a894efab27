// Text that must be seen exactly: code and output.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { highlight } from "./highlight";
import { IconButton } from "./icons";

/** Controls and overrides could hide or reorder what a command does, so each is shown by its number. */
export function exact(text: string): string {
  return text.replace(
    /(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu,
    (char) => `‹U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

export function Code({ text, language = "" }: { text: string; language?: string }): JSX.Element {
  return (
    <div class="code">
      <pre tabIndex={0}>{highlight(exact(text.replaceAll("\r\n", "\n")), language)}</pre>
      <Copy text={text} label="Copy" />
    </div>
  );
}

export function Copy({ text, label }: { text: string; label: string }): JSX.Element {
  const [isCopied, setCopied] = useState(false);
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <IconButton
      class="plain square copier"
      icon={isCopied ? "check" : "copy"}
      label={isCopied ? "Copied" : label}
      onClick={copy}
      onBlur={() => setCopied(false)}
    />
  );
}
