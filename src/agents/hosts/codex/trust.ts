// Codex runs a hook only if its settings hold a hash of it, under a key that says where the hook stands.
import { hash } from "node:crypto";
import type { Settings } from "../coding/settings-file.js";
import { type Handler, isOurs } from "../hooks/registration.js";

interface Placed {
  readonly key: string;
  readonly event: string;
  readonly handler: unknown;
}

/** `source` is the file that holds them. */
function placesOf(source: string, hooks: unknown): Placed[] {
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
 * How `hooks.state` must change when a file's hooks do: ours are trusted, and the user's keep their state where
 * they have moved to.
 */
export function restate(
  source: string,
  before: unknown,
  after: unknown,
  states: Settings,
): { dropped: string[]; added: Settings } {
  const earlier = placesOf(source, before);
  const changed = placesOf(source, after).flatMap(({ key, event, handler }) => {
    if (isOurs(handler))
      return { key, state: { enabled: true, trusted_hash: hashOf(event, handler) } as unknown };
    const { key: from = key } = earlier.find((placed) => placed.handler === handler) ?? {};
    return from === key ? [] : { key, state: states[from] };
  });
  const stays = new Set(placesOf(source, after).map(({ key }) => key));
  return {
    dropped: [...changed.map(({ key }) => key), ...earlier.flatMap(({ key }) => (stays.has(key) ? [] : key))],
    added: Object.fromEntries(changed.flatMap(({ key, state }) => (state ? [[key, state]] : []))),
  };
}

/** Of JSON with sorted keys. */
function hashOf(event_name: string, { command, onFailure, timeout, type }: Handler): string {
  return `sha256:${hash("sha256", JSON.stringify({ event_name, hooks: [{ async: false, command, onFailure, timeout, type }] }))}`;
}
