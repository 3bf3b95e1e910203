// Codex runs a hook only if its settings hold a hash of it, under a key that says where the hook stands.
import { hash } from "node:crypto";
import { type Handler, type Hooks, holdsOurs } from "../hooks/registration.js";

export type HookStates = Record<string, { readonly enabled: true; readonly trusted_hash: string }>;

/** For those of `hooks` that are ours. `source` is the file that holds them. */
export function trustIn(source: string, hooks: Hooks): HookStates {
  const states = Object.entries(hooks).flatMap(([event, groups]) => {
    const label = event.replace(/\B[A-Z]/g, "_$&").toLowerCase();
    return groups.flatMap((group, index) =>
      holdsOurs(group)
        ? [
            [
              `${source}:${label}:${index}:0`,
              { enabled: true, trusted_hash: hashOf(label, group.hooks[0] as Handler) },
            ],
          ]
        : [],
    );
  });
  return Object.fromEntries(states);
}

/** Of JSON with sorted keys. */
function hashOf(event_name: string, { command, onFailure, timeout, type }: Handler): string {
  return `sha256:${hash("sha256", JSON.stringify({ event_name, hooks: [{ async: false, command, onFailure, timeout, type }] }))}`;
}
