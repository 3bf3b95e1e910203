// The agent may have written the program. So nothing here fails on it, and no path that it names goes into a flag.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { entryAt, isWithin } from "../paths.js";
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
  const entry = entryAt(program);
  const plainFile = isPath && entry?.isFile() ? entry : undefined;
  if (code === 126)
    return error && plainFile && (plainFile.mode & 0o111) === 0
      ? `${program} is not executable; try chmod +x ${word}`
      : undefined;

  const shebang = isPath ? readableShebangOf(program) : undefined;
  // Under `#!/usr/bin/env` the program that fails is env, which did start.
  if (shebang?.endsWith("\r"))
    return `${program} has Windows line ends, which spoil its #! line${plainFile ? `; try sed -i 's/\\r$//' ${word}` : ""}`;
  if (!error) return undefined;
  if (!isPath && entry?.isFile())
    return `${program}: command not found; the file in this folder is ./${word}`;
  if (/\s/.test(program) && !entry)
    return `${program}: command not found; leave out the quotes, or use sh -c ${word}`;
  if (!isPath || !existsSync(program)) return `${program}: command not found`;

  const [interpreter] = shebang?.trim().split(/\s/) ?? [];
  if (interpreter && !existsSync(interpreter))
    return `${program} names the interpreter ${interpreter}, which does not exist`;
  return interpreter && isWithin(resolve(program), workspace)
    ? `${program} names the interpreter ${interpreter}, which the sandbox does not show; if it should, use --allow-read`
    : `${program}, or its interpreter, is not visible in the sandbox; try --allow-read ${shellWord(resolve(program))}`;
}

function readableShebangOf(program: string): string | undefined {
  try {
    return shebangOf(resolve(program));
  } catch {
    return undefined;
  }
}
