// Edits the `hooks` section of a coding agent's settings, which has the same shape in every host.

import { shellWord } from "../../../base/display.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { OWN_FOLDER } from "../../../sandbox/boundary/view.js";
import { type SettingsFile, unusableSettings } from "../coding/settings-file.js";
import type { HookDialect } from "../model.js";

/** The command that starts Lorica inside the sandbox, whatever PATH the host gives its hooks. */
export const LORICA_INSIDE = [`${OWN_FOLDER}/bin/node`, `${OWN_FOLDER}/bin/lorica`] as const;
/** Longer than the gate's own limit on waiting for an approval, so that the gate decides. */
const APPROVAL_SECONDS = 24 * 3600;
/** The first recall may have many memories to index. */
const MEMORY_SECONDS = 120;

export interface HookHandler {
  readonly type: "command";
  readonly command: string;
  readonly timeout: number;
  readonly onFailure?: "block";
}

export type HookSettings = Record<string, { readonly hooks: readonly unknown[] }[]>;

/**
 * Lorica's hook for each event. `lorica` is the command that starts Lorica, and `flags` follow the host's
 * name.
 */
export function loricaHooks(
  { host, reportsFailures }: HookDialect,
  lorica: readonly string[],
  flags: readonly string[] = [],
): Record<string, HookHandler> {
  const quoted = (word: string): string =>
    process.platform === "win32" && /[\s\\]/.test(word) ? `"${word}"` : shellWord(word);
  const command = [...lorica, "hook", host, ...flags].map(quoted).join(" ");
  const plain: HookHandler = { type: "command", command, timeout: MEMORY_SECONDS };
  return {
    // By default a host lets the call go ahead if its hook crashes. `|| exit 2` covers hosts that lack
    // `onFailure`.
    PreToolUse: {
      type: "command",
      command: `${command} || exit 2`,
      timeout: APPROVAL_SECONDS,
      onFailure: "block",
    },
    PostToolUse: plain,
    ...(reportsFailures && { PostToolUseFailure: plain }),
    UserPromptSubmit: plain,
    Stop: plain,
    SessionEnd: { ...plain, timeout: 3 }, // The longest timeout that Codex allows here.
  };
}

/** Returns a file's hooks. Throws if they have a shape that could not be edited without losing something. */
export function requireHooks({ path, content: { hooks = {} } }: SettingsFile): unknown {
  if (isJsonMapping(hooks) && Object.values(hooks).every(Array.isArray)) return hooks;
  throw unusableSettings(path, "`hooks` is not a list of hooks for each event");
}

/** Replaces Lorica's hooks with `handlers`, placed after the user's hooks for each event. */
export function withHandlers(
  dialect: HookDialect,
  given: unknown,
  handlers: Readonly<Record<string, HookHandler>>,
): HookSettings {
  const hooks = withoutLoricaHooks(dialect, given);
  for (const [event, handler] of Object.entries(handlers))
    hooks[event] = [...(hooks[event] ?? []), { hooks: [handler] }];
  return hooks;
}

export function withoutLoricaHooks(dialect: HookDialect, given: unknown): HookSettings {
  return withoutHandlers(given, (handler) => isLoricaHook(dialect, handler));
}

/** Removes the unwanted hooks, and any group or event that this leaves empty. */
export function withoutHandlers(
  given: unknown,
  isUnwanted: (handler: unknown, event: string) => boolean,
): HookSettings {
  const events = Object.entries(isJsonMapping(given) ? given : {}).flatMap(([event, groups]) => {
    if (!Array.isArray(groups) || groups.length === 0) return [[event, groups]];
    const left = groups.flatMap((group) => {
      if (!Array.isArray(group?.hooks) || group.hooks.length === 0) return [group];
      const hooks = group.hooks.filter((handler: unknown) => !isUnwanted(handler, event));
      return hooks.length > 0 ? { ...group, hooks } : [];
    });
    return left.length > 0 ? [[event, left]] : [];
  });
  return Object.fromEntries(events);
}

/** True if the hook runs `lorica hook HOST`, from any installation or through a wrapper such as `lorica-dev`. */
export function isLoricaHook({ host }: HookDialect, handler: unknown): handler is HookHandler {
  return (
    isJsonMapping(handler) &&
    new RegExp(`lorica[^\\s/\\\\]* hook ${host}(?![\\w-])`).test(String(handler.command))
  );
}
