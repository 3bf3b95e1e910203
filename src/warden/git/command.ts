import { readSetting } from "../../sandbox/index.js";

/** Git's own options that take the next word as their value. */
const TAKES_VALUE = /^(?:-[cC]|--(?:git-dir|work-tree|namespace|config-env))$/;

/** The subcommand that a git process in the sandbox at `root` was started with, such as `clean`. */
export function gitCommandOf(root: string, pid: number): string | undefined {
  const [, ...args] = readSetting(`${root}/proc/${pid}/cmdline`)?.split("\0") ?? [];
  return args.find((word, index) => !word.startsWith("-") && !TAKES_VALUE.test(args[index - 1] ?? ""));
}
