// The `hooks` section of a host's settings. Both hosts give it the same shape.

import { shellWord } from "../../../base/words.js";
import { isSection } from "../../../policy/constitution/document.js";
import { type SettingsFile, unusable } from "../coding/settings-file.js";
import type { HookDialect } from "../model.js";

/** The gate ends the wait for an approval by itself, and sooner. */
const APPROVAL_SECONDS = 24 * 3600;
/** The first search may have much to index. */
const MEMORY_SECONDS = 120;
/** A command that runs `lorica hook HOST`, from any installation of Lorica. */
const OURS = /\blorica(?:\.cjs|@\S+)?["']? hook [a-z]/;

export interface Handler {
  readonly type: "command";
  readonly command: string;
  readonly timeout: number;
  readonly onFailure?: "block";
}

export type Hooks = Record<string, { readonly hooks: readonly unknown[] }[]>;

/** `lorica` is what starts Lorica, and `flags` follow the host's name. */
export function handlersOf(
  { host, reportsFailures }: HookDialect,
  lorica: readonly string[],
  flags: readonly string[] = [],
): Record<string, Handler> {
  const quoted = (word: string): string =>
    process.platform === "win32" && /[\s\\]/.test(word) ? `"${word}"` : shellWord(word);
  const command = [...lorica, "hook", host, ...flags].map(quoted).join(" ");
  const plain: Handler = { type: "command", command, timeout: MEMORY_SECONDS };
  return {
    // By default a hook that crashes lets the call go ahead. The shell's part covers hosts that lack `onFailure`.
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
    SessionEnd: { ...plain, timeout: 3 }, // The most that Codex grants.
  };
}

/** Throws if adding to them would lose anything. */
export function hooksIn({ path, content: { hooks = {} } }: SettingsFile): unknown {
  if (isSection(hooks) && Object.values(hooks).every(Array.isArray)) return hooks;
  throw unusable(path, "`hooks` is not a list of hooks for each event");
}

/** With ours after the others of each event, and no earlier ones of ours. */
export function withHandlers(given: unknown, handlers: Readonly<Record<string, Handler>>): Hooks {
  const hooks = withoutOurs(given);
  for (const [event, handler] of Object.entries(handlers))
    hooks[event] = [...(hooks[event] ?? []), { hooks: [handler] }];
  return hooks;
}

export function withoutOurs(given: unknown): Hooks {
  return withoutHandlers(given, isOurs);
}

/** A group or an event goes with its last handler. */
export function withoutHandlers(
  given: unknown,
  isUnwanted: (handler: unknown, event: string) => boolean,
): Hooks {
  const events = Object.entries(isSection(given) ? given : {}).flatMap(([event, groups]) => {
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

export function isOurs(handler: unknown): handler is Handler {
  return isSection(handler) && OURS.test(String(handler.command));
}
