// Line icons, on a grid of 16.

import type { JSX } from "preact";

const PATHS = {
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.5 3.5L13 4.5",
  up: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  down: "M8 3v10M3.5 8.5L8 13l4.5-4.5",
  stop: "M5 5h6v6H5z",
  circle: "M8 3a5 5 0 1 0 .01 0",
  arc: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  more: "M3 8h.1M8 8h.1M13 8h.1",
  chevron: "M6 4l4 4-4 4",
  folder: "M2 3.5h4L7.5 5H14v7.5H2z",
  chat: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  compose: "M7 3H3v10h10V9M7 9l.5-2.2L12.3 2 14 3.7 9.2 8.5z",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.5 10.5L14 14",
  server: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5h.1M5 11h.1",
  sidebar: "M2 3h12v10H2zM6 3v10",
  panel: "M2 3h12v10H2zM10 3v10",
  diff: "M8 2.5v7M4.5 6h7M4.5 13h7",
  image: "M2 3h12v10H2zM2 11l3.5-3.5L11 13M10.5 6.5h.1",
  copy: "M5.5 5.5h8v8h-8zM2.5 10.5v-8h8",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

type Props = { icon: IconName; label: string } & JSX.IntrinsicElements["button"];

export function IconButton({ icon, label, ...rest }: Props): JSX.Element {
  return (
    <button type="button" class="plain square" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
