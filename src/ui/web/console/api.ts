import { useEffect, useState } from "preact/hooks";
import { parseExactIntegers } from "../../../base/exact-json.js";

const KEY_NAME = "lorica key";
const CHANGED = "lorica changed";

export class Failure extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

async function send<Answer>(path: string, init: RequestInit): Promise<Answer> {
  const key = localStorage.getItem(KEY_NAME);
  const response = await fetch(path, {
    ...init,
    headers: key ? { authorization: `Bearer ${key}` } : {},
  }).catch(() => {
    throw new Failure(
      "UNREACHABLE",
      "the console does not answer",
      "what you see may be out of date; start it again, and open its new link",
    );
  });
  const answer = await response
    .text()
    .then(parseExactIntegers)
    .catch(() => ({ code: "FAILED", message: `the console answered with HTTP ${response.status}` }));
  if (response.ok) return answer;
  throw new Failure(answer.code, answer.message, answer.hint);
}

/** Trades the link's token for a key, and takes it out of the address. */
export async function enter(): Promise<void> {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token === undefined) return;
  history.replaceState(null, "", "#/");
  localStorage.setItem(KEY_NAME, await send<string>("enter", { method: "POST", body: token }));
}

export function agentPath(agent: string, rest = ""): string {
  return `api/agents/${encodeURIComponent(agent)}${rest}`;
}

export function get<Answer>(path: string): Promise<Answer> {
  return send(path, {});
}

/** Whatever is on show is then loaded again. */
export function post<Answer = string>(path: string, body: object = {}): Promise<Answer> {
  return send<Answer>(path, { method: "POST", body: JSON.stringify(body) }).finally(() =>
    dispatchEvent(new Event(CHANGED)),
  );
}

export interface Loaded<Value> {
  readonly value?: Value;
  readonly failure?: Failure;
}

/** Loads `path`, and again after each act and every `everyMs`. A failure keeps the last value. */
export function useLoaded<Value>(path: string, everyMs?: number): Loaded<Value> {
  const [state, setState] = useState<Loaded<Value> & { path?: string }>({});
  useEffect(() => {
    let [timer, turn] = [0, 0];
    const load = async (): Promise<void> => {
      clearTimeout(timer);
      const [own, began] = [++turn, performance.now()];
      const loaded = await get<Value>(path).then(
        (value) => ({ value }),
        (failure: Failure) => ({ failure }),
      );
      if (own !== turn) return;
      setState((before) => ({ path, ...(before.path === path && { value: before.value }), ...loaded }));
      // What is slow to make is asked for less often.
      if (everyMs)
        timer = window.setTimeout(
          load,
          Math.max(document.hidden ? 10 * everyMs : everyMs, 5 * (performance.now() - began)),
        );
    };
    void load();
    addEventListener(CHANGED, load);
    document.addEventListener("visibilitychange", load);
    return () => {
      turn++;
      clearTimeout(timer);
      removeEventListener(CHANGED, load);
      document.removeEventListener("visibilitychange", load);
    };
  }, [path, everyMs]);
  return state.path === path ? state : {};
}
