// The page's client for the console's API: signing in, requests, and a hook that keeps data up to date.
import { useEffect, useState } from "preact/hooks";
import { parseExactIntegers } from "../../../base/exact-json.js";

const SESSION_KEY_ITEM = "lorica key";
const CHANGED_EVENT = "lorica changed";

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

async function send<Result>(path: string, init: RequestInit): Promise<Result> {
  const key = localStorage.getItem(SESSION_KEY_ITEM);
  const response = await fetch(path, {
    ...init,
    headers: key ? { authorization: `Bearer ${key}` } : {},
  }).catch(() => {
    throw new ApiError(
      "UNREACHABLE",
      "the console is not responding",
      "what you see may be out of date; start it again, and open its new link",
    );
  });
  const result = await response
    .text()
    .then(parseExactIntegers)
    .catch(() => ({ code: "FAILED", message: `the console answered with HTTP ${response.status}` }));
  if (response.ok) return result;
  throw new ApiError(result.code, result.message, result.hint);
}

/**
 * Exchanges the token in the link for a session key, and removes the token from the address bar and the
 * history.
 */
export async function signIn(): Promise<void> {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token === undefined) return;
  history.replaceState(null, "", "#/");
  localStorage.setItem(SESSION_KEY_ITEM, await send<string>("enter", { method: "POST", body: token }));
}

export function agentPath(agent: string, rest = ""): string {
  return `api/agents/${encodeURIComponent(agent)}${rest}`;
}

export function get<Result>(path: string): Promise<Result> {
  return send(path, {});
}

/** Sends an action. Afterwards, whether or not it succeeded, every `useLoaded` hook reloads its data. */
export function post<Result = string>(path: string, body: object = {}): Promise<Result> {
  return send<Result>(path, { method: "POST", body: JSON.stringify(body) }).finally(() =>
    dispatchEvent(new Event(CHANGED_EVENT)),
  );
}

export interface Loaded<Value> {
  readonly value?: Value;
  readonly failure?: ApiError;
}

/**
 * Loads `path`, and reloads it after each action and every `everyMs`. After a failure the last value is kept.
 */
export function useLoaded<Value>(path: string, everyMs?: number): Loaded<Value> {
  const [state, setState] = useState<Loaded<Value> & { path?: string }>({});
  useEffect(() => {
    let [timer, latestRequest] = [0, 0];
    const load = async (): Promise<void> => {
      clearTimeout(timer);
      const [request, began] = [++latestRequest, performance.now()];
      const loaded = await get<Value>(path).then(
        (value) => ({ value }),
        (failure: ApiError) => ({ failure }),
      );
      if (request !== latestRequest) return; // A newer request has started, or the component is gone.
      setState((before) => ({ path, ...(before.path === path && { value: before.value }), ...loaded }));
      // Poll less often while the tab is hidden, or if the server is slow to respond.
      if (everyMs)
        timer = window.setTimeout(
          load,
          Math.max(document.hidden ? 10 * everyMs : everyMs, 5 * (performance.now() - began)),
        );
    };
    void load();
    addEventListener(CHANGED_EVENT, load);
    document.addEventListener("visibilitychange", load);
    return () => {
      latestRequest++;
      clearTimeout(timer);
      removeEventListener(CHANGED_EVENT, load);
      document.removeEventListener("visibilitychange", load);
    };
  }, [path, everyMs]);
  return state.path === path ? state : {};
}

/** Makes a request once, and again only when `key` changes. Until it is answered, there is no value. */
export function useRequest<Value>(request: () => Promise<Value>, key: unknown): Loaded<Value> {
  const [state, setState] = useState<{ key: unknown; loaded: Loaded<Value> }>();
  useEffect(() => {
    let isWanted = true;
    void request()
      .then(
        (value) => ({ value }),
        (failure: ApiError) => ({ failure }),
      )
      .then((loaded) => isWanted && setState({ key, loaded }));
    return () => {
      isWanted = false;
    };
  }, [key]);
  return state && state.key === key ? state.loaded : {};
}
