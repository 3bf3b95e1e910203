// Explains why a run's command could not start. The agent may have written that program, so nothing here
// throws on its content, and a path that it names is suggested for `--allow-read` only if that path is an
// executable file.
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { printableShellWord } from "../../base/display.js";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { howToAllow, type PolicyAuthority } from "../../record/describe/grants.js";
import { SYSTEM_FOLDERS } from "../../sandbox/boundary/system.js";
import { readShebang } from "../../sandbox/boundary/trusted-programs.js";
import type { RunReport } from "../confined/sandboxed-command.js";

/**
 * Returns why the program did not start and how to fix that, or undefined if it started or the cause is
 * unknown.
 */
export function whyNotStarted(
  program: string,
  { code, error }: RunReport["closing"],
  workspace: string,
  governance: PolicyAuthority,
): string | undefined {
  if (code !== 126 && code !== 127) return undefined;
  const [isPath, word] = [program.includes("/"), printableShellWord(program.replace(/^-(?=.*\/)/s, "./-"))];
  const entry = tryLstat(program);
  const plainFile = isPath && entry?.isFile() ? entry : undefined;
  if (code === 126)
    return error && plainFile && (plainFile.mode & 0o111) === 0
      ? `${program} is not executable; try chmod +x ${word}`
      : undefined;

  const shebang = isPath ? readableShebangOf(program) : undefined;
  // Check this before `error`: with `#!/usr/bin/env`, env itself starts and then fails, so there is no error.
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
  const isInterpreter = interpreter && isWithin(tracePath(program).real, workspace);
  const hidden = isInterpreter ? [interpreter] : [program, ...(interpreter ? [interpreter] : [])];
  const values = hidden.flatMap((path) => grantForProgram(resolve(path), workspace) ?? []);
  const advice = values.length > 0 ? `; try ${howToAllow({ access: "read", values }, governance)}` : "";
  return isInterpreter
    ? `${program} names the interpreter ${interpreter}, which the sandbox does not show${advice || "; if it should, use --allow-read"}`
    : `${program}, or its interpreter, is not visible in the sandbox${advice}`;
}

/**
 * The path to allow so that the program becomes visible, if any. A symlink in the workspace cannot be
 * allowed, because an agent could have created it, so this returns the link's target instead.
 */
function grantForProgram(path: string, workspace: string): string | undefined {
  const { real, links } = tracePath(path);
  const entry = tryLstat(real);
  if (!entry?.isFile() || (entry.mode & 0o111) === 0) return undefined;
  const link = links.findLast((each) => isWithin(each.path, workspace));
  const target = link ? resolve(dirname(link.path), link.target) : path;
  const grant = existsSync(target) && tracePath(target).real === real ? target : real;
  const isShown = (each: string): boolean =>
    [workspace, ...SYSTEM_FOLDERS].some((folder) => isWithin(each, folder));
  return isShown(grant) && isShown(real) ? undefined : grant;
}

function readableShebangOf(program: string): string | undefined {
  try {
    return readShebang(resolve(program));
  } catch {
    return undefined;
  }
}
