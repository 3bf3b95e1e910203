import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isWithin } from "../paths.js";
import { shellWord } from "../shell.js";
import { type RunReport, shebangOf } from "../warden/index.js";

/** Why a run's program did not start, and what to do about it. Nothing, if it started. */
export function whyNotStarted(
  program: string,
  { code, error }: RunReport["closing"],
  workspace: string,
): string | undefined {
  if (code !== 126 && code !== 127) return undefined;
  const [isPath, word] = [program.includes("/"), shellWord(program)];
  const file = existsSync(program) && statSync(program).isFile() ? realpathSync(program) : undefined;
  if (code === 126)
    return error && isPath && file && (statSync(file).mode & 0o111) === 0
      ? `${program} is not executable; try chmod +x ${word}`
      : undefined;

  const shebang = isPath && file ? shebangOf(file) : undefined;
  // Under `#!/usr/bin/env` the program that fails is env, which did start.
  if (shebang?.endsWith("\r"))
    return `${program} has Windows line ends, which spoil its #! line; try sed -i 's/\\r$//' ${word}`;
  if (!error) return undefined;
  if (!isPath && file) return `${program}: command not found; the file in this folder is ./${word}`;
  if (/\s/.test(program) && !file)
    return `${program}: command not found; leave out the quotes, or use sh -c ${word}`;
  if (!file) return `${program}: command not found`;

  const [interpreter] = shebang?.trim().split(/\s/) ?? [];
  if (interpreter && !existsSync(interpreter))
    return `${program} names the interpreter ${interpreter}, which does not exist`;
  const unseen =
    interpreter && isWithin(file, workspace) ? dirname(realpathSync(interpreter)) : resolve(program);
  return `${program}, or its interpreter, is not visible in the sandbox; try --allow-read ${shellWord(unseen)}`;
}
