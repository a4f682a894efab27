// A request whose reply a component shows.

import { useEffect, useState } from "preact/hooks";
import { request } from "./socket";

export interface Reply<T> {
  value?: T;
  error?: string;
}

/**
 * Asks again when `params` or `revision` change, and shows the last reply until the next has come.
 * With no `params` it asks nothing.
 */
export function useReply<T>(method: string, params: object | undefined, revision: unknown = 0): Reply<T> {
  const [reply, setReply] = useState<Reply<T>>({});
  useEffect(() => {
    if (!params) return undefined;
    let isWanted = true;
    request<T>(method, params).then(
      (value) => isWanted && setReply({ value }),
      (error: Error) => isWanted && setReply({ error: error.message }),
    );
    return () => void (isWanted = false);
  }, [JSON.stringify(params), revision]);
  return reply;
}

export function useView<T>(params: object | undefined, revision?: unknown): Reply<T> {
  return useReply("_stratum/view", params, revision);
}

/** `value`, once it has stayed the same for a moment. */
export function useSettled(value: string): string {
  const [settled, settle] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => settle(value), 200);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
