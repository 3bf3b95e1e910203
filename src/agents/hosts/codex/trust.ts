// Codex runs a hook only if its config holds a hash of that hook, under a key that gives the hook's file and
// position.

import { hash } from "node:crypto";
import type { HostSettings } from "../coding/settings-file.js";
import { type HookHandler, isLoricaHook } from "../hooks/registration.js";
import { HOOKS } from "./conventions.js";

interface KeyedHook {
  readonly key: string;
  readonly event: string;
  readonly handler: unknown;
}

/** Lists each hook with its key. `source` is the path of the file that holds the hooks. */
function keyedHooks(source: string, hooks: unknown): KeyedHook[] {
  return Object.entries(hooks ?? {}).flatMap(([name, groups]) => {
    const event = name.replace(/\B[A-Z]/g, "_$&").toLowerCase();
    return [groups]
      .flat()
      .flatMap((group, outer) =>
        [group?.hooks ?? []]
          .flat()
          .map((handler, inner) => ({ key: `${source}:${event}:${outer}:${inner}`, event, handler })),
      );
  });
}

/**
 * Works out how `hooks.state` must change when a file's hooks go from `before` to `after`. Lorica's hooks
 * become trusted, and the user's keep their state under their new positions.
 */
export function trustChanges(
  source: string,
  before: unknown,
  after: unknown,
  states: HostSettings,
): { dropped: string[]; added: HostSettings } {
  const earlier = keyedHooks(source, before);
  const changed = keyedHooks(source, after).flatMap(({ key, event, handler }) => {
    if (isLoricaHook(HOOKS, handler))
      return { key, state: { enabled: true, trusted_hash: hashOf(event, handler) } as unknown };
    const { key: from = key } = earlier.find((placed) => placed.handler === handler) ?? {};
    return from === key ? [] : { key, state: states[from] };
  });
  const stays = new Set(keyedHooks(source, after).map(({ key }) => key));
  return {
    dropped: [...changed.map(({ key }) => key), ...earlier.flatMap(({ key }) => (stays.has(key) ? [] : key))],
    added: Object.fromEntries(changed.flatMap(({ key, state }) => (state ? [[key, state]] : []))),
  };
}

/** The hash that Codex expects, which is of JSON with sorted keys. */
function hashOf(event_name: string, { command, onFailure, timeout, type }: HookHandler): string {
  return `sha256:${hash("sha256", JSON.stringify({ event_name, hooks: [{ async: false, command, onFailure, timeout, type }] }))}`;
}
