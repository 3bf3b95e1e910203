import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {object} Swtpm
 * @property {{ TPM2TOOLS_TCTI: string }} env
 * @property {string} socket
 * @property {string} busLog With `logsBus`, every command and response, in hex.
 * @property {() => Promise<void>} restart A power cut: the seeds stay, and the PCRs start over.
 * @property {() => Promise<void>} stop
 */

/**
 * A software TPM on a Unix socket of its own: a new one, or the one saved in the folder `state`. The caller stops it.
 * @param {{ state?: string, logsBus?: boolean }} options @returns {Promise<Swtpm>}
 */
export async function startSwtpm({ state, logsBus = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "swtpm-"));
  const [socket, busLog] = [join(folder, "socket"), join(folder, "bus.log")];
  const control = `${socket}.ctrl`; // The name that the tools expect.
  const args = [
    ...["socket", "--tpm2", "--tpmstate", `dir=${state ?? folder}`, "--flags", "not-need-init,startup-clear"],
    ...["--server", `type=unixio,path=${socket}`, "--ctrl", `type=unixio,path=${control}`],
    ...(logsBus ? ["--log", `file=${busLog},level=2`] : []),
  ];

  async function start() {
    for (const path of [socket, control]) rmSync(path, { force: true });
    const started = spawn("swtpm", args, { stdio: "ignore" });
    await once(started, "spawn");
    while (!existsSync(socket) || !existsSync(control)) {
      if (started.exitCode !== null) throw new Error(`swtpm ended with ${started.exitCode}`);
      await sleep(5);
    }
    return started;
  }

  async function kill() {
    if (child.kill("SIGKILL")) await once(child, "exit");
  }

  let child = await start();
  return {
    env: { TPM2TOOLS_TCTI: `swtpm:path=${socket}` },
    socket,
    busLog,
    async restart() {
      await kill();
      child = await start();
    },
    stop: () => kill().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}
