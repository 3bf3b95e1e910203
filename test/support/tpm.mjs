import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";

export interface Swtpm {
  readonly env: { readonly TPM2TOOLS_TCTI: string };
  readonly socket: string;
  /** Every command and response, in hex. */
  readonly busLog: string;
  /** A power cut: the seeds stay, and the PCRs start over. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** A new software TPM, on a Unix socket of its own. The caller stops it. */
export async function startSwtpm(): Promise<Swtpm> {
  const folder = mkdtempSync(join(tmpdir(), "swtpm-"));
  const [socket, busLog] = [join(folder, "socket"), join(folder, "bus.log")];
  const control = `${socket}.ctrl`; // The name that the tools expect.
  let child: ChildProcess;

  async function start(): Promise<void> {
    for (const path of [socket, control]) rmSync(path, { force: true });
    const args = [
      ...["socket", "--tpm2", "--tpmstate", `dir=${folder}`, "--flags", "not-need-init,startup-clear"],
      ...["--server", `type=unixio,path=${socket}`, "--ctrl", `type=unixio,path=${control}`],
      ...["--log", `file=${busLog},level=2`],
    ];
    child = spawn("swtpm", args, { stdio: "ignore" });
    await once(child, "spawn");
    await vi.waitUntil(() => existsSync(socket) && existsSync(control), { timeout: 10_000, interval: 5 });
  }

  async function kill(): Promise<void> {
    if (child.kill("SIGKILL")) await once(child, "exit");
  }

  await start();
  return {
    env: { TPM2TOOLS_TCTI: `swtpm:path=${socket}` },
    socket,
    busLog,
    restart: () => kill().then(start),
    stop: () => kill().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}
