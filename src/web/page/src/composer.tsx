// The draft, with its images, its commands and the session's options.

import type * as acp from "@agentclientprotocol/sdk";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Session } from "./session";
import { change, choose, say, state, stop } from "./store";

const MAX_IMAGE_BYTES = 10 << 20;
const MAX_IMAGES = 4;
const MAX_ROWS = 10;

export function Composer({ session }: { session: Session }): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  const [picked, setPicked] = useState(0);
  const { draft, images } = state;
  const matches = /^\/\S*$/.test(draft) ? session.commands.filter(({ name }) => name.startsWith(draft.slice(1))) : [];
  const isEmpty = draft.trim() === "" && images.length === 0;
  useEffect(() => box.current?.focus(), [session, session.question === undefined]);

  const type = (text: string): void => {
    setPicked(0);
    change({ draft: text });
  };
  const submit = (): void => {
    if (state.draft.trim() === "" && state.images.length === 0) return;
    void say(session, state.draft, state.images);
    change({ draft: "", images: [] });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const match = matches[picked];
    if (event.isComposing || event.shiftKey) return;
    if (match && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
      setPicked((picked + (event.key === "ArrowDown" ? 1 : matches.length - 1)) % matches.length);
    } else if (match && (event.key === "Tab" || (event.key === "Enter" && state.draft !== `/${match.name}`))) {
      type(`/${match.name} `);
    } else if (event.key === "Enter") {
      submit();
    } else if (event.key === "Escape" && session.isBusy) {
      stop(session);
    } else {
      return;
    }
    event.preventDefault();
  };
  const take = (event: Event, data: DataTransfer | null): void => {
    if (!data?.files.length) return;
    event.preventDefault();
    for (const file of data.files) attach(session, file);
  };

  return (
    <div class="card composer" onDragOver={(event) => event.preventDefault()} onDrop={(event) => take(event, event.dataTransfer)}>
      {matches.length > 0 && (
        <div class="palette">
          {matches.map(({ name, description }, index) => (
            <button class={index === picked ? "picked" : ""} ref={(button) => void (index === picked && button?.scrollIntoView({ block: "nearest" }))} onClick={() => (type(`/${name} `), box.current?.focus())}>
              <b>/{name}</b> {description}
            </button>
          ))}
        </div>
      )}
      {images.map((image) => (
        <button class="thumbnail" onClick={() => change({ images: images.filter((other) => other !== image) })}>
          <img src={`data:${image.mimeType};base64,${image.data}`} alt="Remove this image" />
        </button>
      ))}
      <textarea
        ref={box}
        aria-label="Message"
        placeholder={session.isBusy ? "Add to what it is doing" : "Ask anything. / commands, @ files, ! shell"}
        rows={Math.min(MAX_ROWS, draft.split("\n").length + 1)}
        value={draft}
        onInput={(event) => type(event.currentTarget.value)}
        onKeyDown={onKeyDown}
        onPaste={(event) => take(event, event.clipboardData)}
      />
      <div class="controls">
        {session.options.map((option) => <Selector session={session} option={option} />)}
        {session.usage && <Gauge usage={session.usage} />}
        {session.isBusy && <button onClick={() => stop(session)}>Stop</button>}
        <button class="primary" disabled={isEmpty} onClick={submit}>Send</button>
      </div>
    </div>
  );
}

function Selector({ session, option }: { session: Session; option: acp.SessionConfigOption }): JSX.Element | null {
  if (option.type !== "select") return null;
  return (
    <select aria-label={option.name} value={option.currentValue} onChange={(event) => void choose(session, option.id, event.currentTarget.value)}>
      {(option.options as acp.SessionConfigSelectOption[]).map(({ value, name, description }) => <option value={value} title={description ?? ""}>{name}</option>)}
    </select>
  );
}

function Gauge({ usage: { used, size } }: { usage: acp.UsageUpdate }): JSX.Element {
  return (
    <label class="gauge" title={`${used} of ${size} tokens`}>
      <progress value={used} max={size} /> {Math.floor((100 * used) / size)}% of context
    </label>
  );
}

function attach(session: Session, file: File): void {
  const refuse = (why: string): void => {
    session.note(`${file.name} is not attached: ${why}`, "warning");
    change({});
  };
  if (!file.type.startsWith("image/")) return refuse("it is no image. Name a file of the project with @.");
  if (file.size > MAX_IMAGE_BYTES) return refuse("it is over 10 MiB. Scale it down first.");
  const reader = new FileReader();
  reader.addEventListener("error", () => refuse("it cannot be read."));
  reader.addEventListener("load", () => {
    if (state.images.length >= MAX_IMAGES) return refuse(`a message takes ${MAX_IMAGES} images.`);
    change({ images: [...state.images, { mimeType: file.type, data: String(reader.result).split(",")[1] ?? "" }] });
  });
  reader.readAsDataURL(file);
}
