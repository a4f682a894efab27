// The conversation so far.

import { Component, type JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Call } from "./call";
import { Copy } from "./code";
import { Icon, IconButton } from "./icons";
import { Markdown } from "./markdown";
import { Patch } from "./patch";
import type { Item, Menu, Session } from "./session";
import { change, folderName, isConversation } from "./state";
import { say } from "./store";

/** Only the latest are drawn, so that a long session opens and streams as quickly as a short one. */
const ITEMS_AT_ONCE = 40;
const EARLIER_ITEMS = 200;
/** This near the end, the view follows what is added. */
const NEAR_END_PX = 40;

export function Transcript({ session }: { session: Session }): JSX.Element {
  const { items, cwd } = session;
  const scroller = useRef<HTMLElement>(null);
  /** The first item that is drawn, while the user reads further up. */
  const [held, hold] = useState<number>();
  const scroll = useRef({ follows: true, top: 0, keptFromEnd: 0 }).current;
  const first = Math.min(held ?? Infinity, Math.max(0, items.length - ITEMS_AT_ONCE));

  const follow = (): void => {
    const view = scroller.current;
    if (!view) return;
    if (scroll.follows || scroll.keptFromEnd) view.scrollTop = view.scrollHeight - scroll.keptFromEnd;
    Object.assign(scroll, { top: view.scrollTop, keptFromEnd: 0 });
  };
  const setFollowing = (follows: boolean): void => {
    scroll.follows = follows;
    hold(follows ? undefined : first);
  };
  const onScroll = ({ currentTarget: view }: JSX.TargetedEvent<HTMLElement>): void => {
    const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PX;
    if (isAtEnd || view.scrollTop < scroll.top) setFollowing(isAtEnd);
    scroll.top = view.scrollTop;
  };
  const showEarlier = (): void => {
    const { scrollHeight = 0, scrollTop = 0 } = scroller.current ?? {};
    Object.assign(scroll, { follows: false, keptFromEnd: scrollHeight - scrollTop });
    hold(Math.max(0, first - EARLIER_ITEMS));
  };
  useLayoutEffect(() => {
    // A card that the user opens must stay in view, so only the frame is watched.
    const observer = new ResizeObserver(follow);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(follow, [items.at(-1), items.length, first, session.isBusy && {}]);
  useLayoutEffect(() => void (items.at(-1)?.kind === "user" && setFollowing(true)), [items.length]);

  return (
    <div class="viewport">
      <section ref={scroller} class="scroller" aria-label="Conversation" tabIndex={0} onScroll={onScroll}>
        {session.isBlank() && (
          <div class="column welcome">
            <img src="/icon.svg" alt="" />
            <h2>{isConversation(cwd) ? "What is on your mind?" : `What shall we do in ${folderName(cwd)}?`}</h2>
          </div>
        )}
        <div class="column transcript">
          {first > 0 && <button onClick={showEarlier}>Show earlier</button>}
          {items.slice(first).map((item, index) => (
            <Entry key={first + index} item={item} session={session} />
          ))}
          {session.queued.map((text) => (
            <p class="user queued">{text}</p>
          ))}
          <p role="status" class="working">
            {session.isBusy &&
              (session.question ? (
                "Waiting for your answer"
              ) : (
                <>
                  <Icon name="arc" />
                  Working…
                </>
              ))}
          </p>
        </div>
      </section>
      {held !== undefined && (
        <IconButton
          class="square jump"
          icon="down"
          label="Go to the end"
          onClick={() => (setFollowing(true), follow())}
        />
      )}
    </div>
  );
}

class Entry extends Component<{ item: Item; session: Session }> {
  override shouldComponentUpdate({ item }: { item: Item }): boolean {
    return item !== this.props.item;
  }

  render({ item, session }: { item: Item; session: Session }): JSX.Element {
    switch (item.kind) {
      case "user":
        return <p class="user">{item.text}</p>;
      case "reply":
        return (
          <div class="reply">
            <Markdown text={item.text} />
            <Copy text={item.text} label="Copy the reply" />
          </div>
        );
      case "thought":
        return (
          <details class="thought">
            <summary>
              Reasoning
              <Icon name="chevron" />
            </summary>
            <p>{item.text}</p>
          </details>
        );
      case "call":
        return <Call item={item} />;
      case "patch":
        return <Patch text={item.text} />;
      case "pick":
        return <Pick menu={item.menu} pick={(value) => void say(session, `${item.command} ${value}`)} />;
      case "ending":
        if (item.files === 0) return <p class="note">{item.summary}</p>;
        return (
          <div class="ending">
            <Icon name="diff" />
            <p>{item.summary}</p>
            <button onClick={() => change({ panel: "Changes" })}>Review</button>
          </div>
        );
      case "note":
        return <p class={`note ${item.severity} ${item.text.includes("\n  ") ? "listing" : ""}`}>{item.text}</p>;
    }
  }
}

function Pick({
  menu: { title, choices, selected },
  pick,
}: {
  menu: Menu;
  pick: (value: string) => void;
}): JSX.Element {
  const [picked, setPicked] = useState(selected);
  return (
    <div class="pick" role="group" aria-label={title}>
      <small>{title}</small>
      {choices.map(({ value, label, detail }) => (
        <button class="plain" aria-pressed={value === picked} onClick={() => (setPicked(value), pick(value))}>
          {label} <small>{detail}</small>
        </button>
      ))}
    </div>
  );
}
