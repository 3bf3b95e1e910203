import { spawn } from "node:child_process";

/** Starts one of Lorica's own scripts to outlive this process. `owed` is what stays queued if it does not start. */
export function startDetached(
  script: string,
  args: readonly string[],
  place: { cwd: string; env?: NodeJS.ProcessEnv },
  owed: string,
): void {
  spawn(process.execPath, [script, ...args], {
    ...place,
    detached: true,
    stdio: "ignore",
    windowsHide: true,
  })
    .on("error", (error) => process.emitWarning(`Lorica left ${owed} queued: ${error.message}`))
    .unref();
}
