// The draft, with its images, its commands and the session's options.

import type * as acp from "@agentclientprotocol/sdk";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Completion, useCompletions } from "./completion";
import { IconButton } from "./icons";
import type { Session } from "./session";
import { change, isConversation, state } from "./state";
import { choose, say, stop } from "./store";

const MAX_IMAGE_BYTES = 10 << 20;
const MAX_IMAGES = 4;

export function Composer({ session }: { session: Session }): JSX.Element {
  const { draft, images } = session;
  const box = useRef<HTMLTextAreaElement>(null);
  const files = useRef<HTMLInputElement>(null);
  const [picked, setPicked] = useState(0);
  const [caret, setCaret] = useState(0);
  const [dismissed, dismiss] = useState<string>();
  const offered = useCompletions(session, caret);
  const completions = dismissed === draft ? [] : offered;
  const isEmpty = (): boolean => session.draft.trim() === "" && session.images.length === 0;
  useEffect(
    () => void (document.activeElement === document.body && box.current?.focus()),
    [session.question, state.panel],
  );
  useLayoutEffect(() => box.current?.focus(), []);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [draft]);

  const onInput = ({ value, selectionStart }: HTMLTextAreaElement): void => {
    session.draft = value;
    setPicked(0);
    setCaret(selectionStart);
  };
  const complete = ({ text }: Completion): void => {
    if (!box.current) return;
    box.current.setRangeText(text, 0, caret, "end");
    box.current.focus();
    onInput(box.current);
  };
  const submit = (): void => {
    if (isEmpty()) return;
    void say(session, session.draft, session.images);
    session.draft = "";
    session.images = [];
    change();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const { key } = event;
    const completion = completions[picked];
    if (event.isComposing || event.shiftKey) return;
    if (completion && (key === "ArrowDown" || key === "ArrowUp")) {
      setPicked((picked + (key === "ArrowDown" ? 1 : completions.length - 1)) % completions.length);
    } else if (
      completion &&
      (key === "Tab" || (key === "Enter" && session.draft.trimEnd() !== completion.text.trimEnd()))
    ) {
      complete(completion);
    } else if (completion && key === "Escape") {
      dismiss(draft);
    } else if (key === "Enter") {
      submit();
    } else if (key === "Escape" && session.isBusy) {
      stop(session);
    } else {
      return;
    }
    event.preventDefault();
  };
  const onPaste = (event: ClipboardEvent): void => {
    // Text that was copied from a document often comes with a picture of itself.
    if (!event.clipboardData || event.clipboardData.getData("text/plain")) return;
    event.preventDefault();
    if (event.clipboardData.files.length > 0) attachAll(session, event.clipboardData.files);
    else void attachFromClipboard(session);
  };
  const remove = (image: acp.ImageContent): void => {
    session.images = images.filter((other) => other !== image);
    change();
  };
  const hint = isConversation(session.cwd) ? "Ask anything" : "Ask anything. / commands, @ files, ! shell";

  return (
    <div class="card composer">
      {completions.length > 0 && (
        <div class="palette">
          {completions.map((completion, index) => (
            <button
              class="plain"
              aria-pressed={index === picked}
              ref={(button) => void (index === picked && button?.scrollIntoView({ block: "nearest" }))}
              onClick={() => complete(completion)}
            >
              <b>{completion.label}</b> <span class="title">{completion.detail}</span>
            </button>
          ))}
        </div>
      )}
      {images.map((image) => (
        <button class="thumbnail" onClick={() => remove(image)}>
          <img src={`data:${image.mimeType};base64,${image.data}`} alt="Remove this image" />
        </button>
      ))}
      <textarea
        ref={box}
        aria-label="Message"
        placeholder={session.isBusy ? "Add to what it is doing" : hint}
        rows={2}
        value={draft}
        onInput={(event) => (onInput(event.currentTarget), change())}
        onKeyDown={onKeyDown}
        onKeyUp={(event) => setCaret(event.currentTarget.selectionStart)}
        onClick={(event) => setCaret(event.currentTarget.selectionStart)}
        onPaste={onPaste}
      />
      <div class="controls">
        <input
          ref={files}
          type="file"
          accept="image/*"
          multiple
          hidden
          onChange={({ currentTarget }) => (attachAll(session, currentTarget.files), (currentTarget.value = ""))}
        />
        <IconButton icon="image" label="Attach an image" onClick={() => files.current?.click()} />
        {session.options.map((option) => (
          <Selector session={session} option={option} />
        ))}
        <span class="gap" />
        {session.usage && <Gauge usage={session.usage} />}
        {session.isBusy && <IconButton class="square round" icon="stop" label="Stop" onClick={() => stop(session)} />}
        <IconButton class="primary square round" icon="up" label="Send" disabled={isEmpty()} onClick={submit} />
      </div>
    </div>
  );
}

function Selector({ session, option }: { session: Session; option: acp.SessionConfigOption }): JSX.Element | null {
  if (option.type !== "select") return null;
  return (
    <select
      aria-label={option.name}
      value={option.currentValue}
      onChange={(event) => void choose(session, option.id, event.currentTarget.value)}
    >
      {(option.options as acp.SessionConfigSelectOption[]).map(({ value, name, description }) => (
        <option value={value} title={description ?? ""}>
          {name}
        </option>
      ))}
    </select>
  );
}

function Gauge({ usage: { used, size } }: { usage: acp.UsageUpdate }): JSX.Element {
  const percent = Math.floor((100 * used) / size);
  return (
    <span
      class="gauge"
      role="img"
      aria-label={`${percent}% of the context is used`}
      title={`Context: ${used} of ${size} tokens`}
    >
      <svg viewBox="0 0 16 16">
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength={100} stroke-dasharray={`${percent} 100`} />
      </svg>
      {percent}%
    </span>
  );
}

export function attachAll(session: Session, files: Iterable<File> | null = null): void {
  for (const file of files ?? []) attach(session, file);
}

/** WebKitGTK leaves an image out of the paste event. */
async function attachFromClipboard(session: Session): Promise<void> {
  const items = await navigator.clipboard.read().catch(() => []);
  for (const item of items.filter(({ types }) => types.includes("image/png"))) {
    attach(session, new File([await item.getType("image/png")], "The pasted image", { type: "image/png" }));
  }
}

function attach(session: Session, file: File): void {
  const refuse = (why: string): void => {
    session.note(`${file.name} is not attached: ${why}`, "warning");
    change();
  };
  if (!file.type.startsWith("image/")) return refuse("it is no image. Name a file with @.");
  if (file.size > MAX_IMAGE_BYTES) return refuse("it is over 10 MiB. Scale it down first.");
  const reader = new FileReader();
  reader.addEventListener("error", () => refuse("it cannot be read."));
  reader.addEventListener("load", () => {
    if (session.images.length >= MAX_IMAGES) return refuse(`a message takes ${MAX_IMAGES} images.`);
    session.images.push({ mimeType: file.type, data: String(reader.result).split(",")[1] ?? "" });
    change();
  });
  reader.readAsDataURL(file);
}
