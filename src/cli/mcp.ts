import { realpathSync } from "node:fs";
import { connect } from "node:net";
import { DOOR_PORT, GATEWAY_ADDRESS } from "../client/index.js";
import { resolveAgent, resolveHome } from "../home.js";
import { isInSandbox } from "./inside.js";
import { tell } from "./output.js";

export async function mcp(flags: { agent?: string; policy?: string }): Promise<void> {
  if (isInSandbox()) return relay();
  const { loadConstitution } = await import("../constitution/index.js");
  const { recoverAbandonedRuns, serveGatewayAlone } = await import("../warden/index.js");
  const [home, workspace] = [resolveHome(), realpathSync(".")];
  const note = (text: string): void => tell(`lorica: ${text}`);
  for (const { path, reason } of await recoverAbandonedRuns(home))
    note(`an earlier run left ${path}, ${reason}; it is quarantined`);
  const constitution = await loadConstitution({ home, cwd: workspace, flags });

  // A client that hangs up first must not keep the record from being closed.
  process.stdout.removeAllListeners("error").on("error", () => process.stdin.emit("end"));
  process.stderr.on("error", () => {});
  const setting = { home, agent: resolveAgent(flags.agent), workspace, constitution };
  const { code, error } = await serveGatewayAlone(setting, process.stdin, process.stdout, note);
  if (error) note(error);
  process.exitCode = code;
  process.stdin.destroy();
}

/** Under `lorica run`, the gateway is the warden's. */
function relay(): Promise<void> {
  return new Promise((resolve, reject) => {
    const warden = connect({ host: GATEWAY_ADDRESS, port: DOOR_PORT, noDelay: true });
    process.stdin.pipe(warden).pipe(process.stdout);
    warden.on("error", reject).on("close", () => {
      process.stdin.destroy();
      resolve();
    });
  });
}
