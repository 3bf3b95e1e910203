// Adds a profile's arguments to each start of its program, and to no other program's command line.
import { shellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { findOnPath } from "../../../sandbox/boundary/trusted-programs.js";
import type { HostProfile } from "../../../sandbox/profile/model.js";
import { programNamedBy } from "./built-in.js";
import type { Layer } from "./files.js";
import type { ProfileDefinition } from "./format.js";
import { asText, fill } from "./placeholders.js";

/** Programs that run the command which follows their own options. */
const LAUNCHER =
  /^(?:npx|npm|pnpx|pnpm|yarn|bunx|bun|node|uvx|uv|pipx|python[\d.]*|env|timeout|nice|nohup|time)$/;
/** A launcher's options, assignments, durations and subcommands. */
const LAUNCHER_WORD = /^(?:-.*|\w+=.*|[\d.]+[smhd]?|exec|dlx|run|tool|x)$/s;
/** A launcher's options whose value is the next word. */
const OPTION_WITH_VALUE = /^(?:-[pusk]|--(?:package|from|with|python|spec|unset|signal|kill-after))$/;

type Refusals = NonNullable<ProfileDefinition["refuse"]>;

interface ArgumentGroup {
  readonly words: readonly string[];
  readonly unless: readonly string[];
  readonly isAtEnd: boolean;
  /** The subcommand that the words follow, if they belong to one. */
  readonly after: string | undefined;
  readonly isNested: boolean;
}

/** Returns the position of the agent's program in a command, or -1 if the command starts something else. */
export function findProgram(command: readonly string[], programs: readonly string[]): number {
  for (const [index, word] of command.entries()) {
    if (OPTION_WITH_VALUE.test(command[index - 1] ?? "")) continue;
    if (index > 0 && LAUNCHER_WORD.test(word)) continue;
    const name = programNamedBy(word);
    if (programs.includes(name)) return index;
    if (!LAUNCHER.test(name)) break;
  }
  return -1;
}

/**
 * Returns the command to run, and a wrapper script for each of the agent's programs if a script that starts
 * one would otherwise miss an argument.
 */
export function buildCommand(
  { programs, refuse }: ProfileDefinition,
  command: readonly string[],
  layers: readonly Layer[],
): Pick<HostProfile, "command" | "wrappers"> {
  const groups = layers.flatMap(argumentGroups);
  const nested = groups.filter(({ isNested }) => isNested);
  const refusals = (refuse ?? []).filter((each) => each.nested);
  const installed = new Map(
    (nested.length + refusals.length > 0 ? programs : []).flatMap((name) =>
      findOnPath(name)
        .slice(0, 1)
        .map((path) => [name, path]),
    ),
  );
  const wrappers = Object.fromEntries(
    [...installed].map(([name, path]) => [name, wrapperScript(path, nested, refusals)]),
  );
  const position = findProgram(command, programs);
  if (position < 0) return { command, wrappers };

  const [program = "", args] = [command[position], command.slice(position + 1)];
  refuseFlags(args, refuse);
  const started = position === 0 ? (installed.get(program) ?? program) : program;
  return {
    command: [
      ...command.slice(0, position),
      started,
      ...inOrderOfAdding(groups.filter((group) => isNeeded(group, args))).reduce(withGroup, args),
    ],
    wrappers,
  };
}

/** Plain words that follow each other form one group. A group is left out if one of its words has no value. */
function argumentGroups({ additions, scope }: Layer): ArgumentGroup[] {
  const written: Exclude<NonNullable<typeof additions.arguments>[number], string | number | boolean>[] = [];
  let plain: (string | number | boolean)[] | undefined;
  for (const item of additions.arguments ?? []) {
    if (typeof item === "object") {
      written.push(item);
      plain = undefined;
    } else if (plain) plain.push(item);
    else {
      plain = [item];
      written.push({ add: plain });
    }
  }
  return written.flatMap(({ add, unless = [], at, after, nested = true }) => {
    const values = add.map((word) => fill(word, scope));
    if (values.includes(undefined)) return [];
    return { words: values.flat().map(asText), unless, isAtEnd: at === "end", after, isNested: nested };
  });
}

/** A start that passes through the wrapper as well gets each group only once. */
function isNeeded({ words, unless }: ArgumentGroup, args: readonly string[]): boolean {
  const isPresent = ` ${args.join(" ")} `.includes(` ${words.join(" ")} `);
  return !isPresent && !args.some((word) => unless.includes(word.split("=")[0] ?? ""));
}

/** Orders groups so that adding them one by one leaves them as they were written. A subcommand comes first. */
function inOrderOfAdding(groups: readonly ArgumentGroup[]): ArgumentGroup[] {
  return [
    ...groups.filter(({ isAtEnd, after }) => !isAtEnd && !after).reverse(),
    ...groups.filter(({ after }) => after).reverse(),
    ...groups.filter(({ isAtEnd, after }) => isAtEnd && !after),
  ];
}

function withGroup(args: readonly string[], { words, isAtEnd, after }: ArgumentGroup): readonly string[] {
  if (!after) return isAtEnd ? [...args, ...words] : [...words, ...args];
  return args.includes(after) ? args.toSpliced(args.indexOf(after) + 1, 0, ...words) : args;
}

/** The same rules as `refuseFlags`, `isNeeded` and `withGroup`, for the shell. */
function wrapperScript(program: string, groups: readonly ArgumentGroup[], refusals: Refusals): string {
  const ordered = inOrderOfAdding(groups);
  const refusing = refusals.flatMap(({ flags = [], because }) =>
    flags.map((flag) => {
      const refuse = `printf '%s\\n' ${shellWord(`lorica: ${flag} ${because}; leave it out`)} >&2; exit 125`;
      const test = `case $spelling in ${shellWord(flag)}|${shellWord(flag)}=*) ${refuse};; esac`;
      return `last=; for word do for spelling in "$word" "$last=$word"; do ${test}; done; last=$word; done`;
    }),
  );
  const deciding = ordered.flatMap(({ words, unless }, index) => {
    const patterns = unless.flatMap((word) => [shellWord(word), `${shellWord(word)}=*`]).join("|");
    return [
      `case " $* " in *${shellWord(` ${words.join(" ")} `)}*) add${index}=false;; *) add${index}=true;; esac`,
      ...(patterns ? [`for word do case $word in ${patterns}) add${index}=false;; esac; done`] : []),
    ];
  });
  const adding = ordered.map(({ words, isAtEnd, after }, index) => {
    const added = words.map(shellWord).join(" ");
    if (!after) return `$add${index} && set -- ${isAtEnd ? `"$@" ${added}` : `${added} "$@"`}`;
    const insert = `$add${index} && [ "$word" = ${shellWord(after)} ] && add${index}=false && set -- "$@" ${added}`;
    return `for word do shift; set -- "$@" "$word"; ${insert}; done`;
  });
  return ["#!/bin/sh", ...refusing, ...deciding, ...adding, `exec ${shellWord(program)} "$@"`, ""].join("\n");
}

/** Throws if the command has a flag that would undo the profile. */
function refuseFlags(args: readonly string[], refusals: Refusals = []): void {
  // A flag's value may be the next word.
  const spellings = args.flatMap((word, index) =>
    word.startsWith("-") ? [word, `${word}=${args[index + 1]}`] : [],
  );
  for (const { flags = [], pattern, because } of refusals) {
    const unwanted = pattern === undefined ? undefined : new RegExp(`^(?:${pattern})`);
    const [given] = spellings.flatMap(
      (spelling) =>
        flags.find((flag) => spelling === flag || spelling.startsWith(`${flag}=`)) ??
        unwanted?.exec(spelling)?.[0].replace(/=$/, "") ??
        [],
    );
    if (given)
      throw new LoricaError(
        "USAGE",
        `${given} ${because}`,
        "leave it out, or run without the profile: --profile none",
      );
  }
}
