// `lorica mcp` and `lorica uplink`. Under `lorica run` each only relays to the warden.
import { connect } from "node:net";
import { messageWithHint } from "../../base/errors.js";
import { isInSandbox } from "../../base/paths.js";
import type { Closing } from "../../record/events.js";
import type { Setting } from "../../sandbox/boundary/model.js";
import type { Client } from "../../warden/stdio.js";
import { DOOR_PORT, GATEWAY_ADDRESS, UPLINK_ADDRESS } from "../../warden/client/protocol.js";
import { EXIT, tell } from "./output.js";
import type { UnconfinedFlags } from "./unconfined.js";

export async function mcp(flags: UnconfinedFlags): Promise<void> {
  if (isInSandbox()) return relay(GATEWAY_ADDRESS);
  await serve(flags, (await import("../../warden/stdio.js")).serveGatewayAlone);
}

export async function uplink(host: string, flags: UnconfinedFlags): Promise<void> {
  if (isInSandbox()) return relay(UPLINK_ADDRESS);
  const { serveUplinkAlone } = await import("../../warden/stdio.js");
  await serve(flags, (setting, client) => serveUplinkAlone(setting, host, client)).catch((error) => {
    // The program that started this one can show it better.
    const message = messageWithHint(error);
    process.stdout.write(`${JSON.stringify({ type: "error", message })}\n`);
    process.exitCode = EXIT.usage;
  });
}

async function serve(
  flags: UnconfinedFlags,
  run: (setting: Setting, client: Client) => Promise<Closing>,
): Promise<void> {
  const onNote = (text: string): void => tell(`lorica: ${text}`);
  const setting = await (await import("./unconfined.js")).unconfinedSetting(flags, onNote);
  // A client that hangs up first must not keep the record from being closed.
  process.stdout.removeAllListeners("error").on("error", () => {});
  try {
    const { code, error } = await run(setting, { input: process.stdin, output: process.stdout, onNote });
    if (error) onNote(error);
    process.exitCode = code;
  } finally {
    process.stdin.destroy();
  }
}

function relay(host: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const warden = connect({ host, port: DOOR_PORT, noDelay: true });
    process.stdin.pipe(warden).pipe(process.stdout);
    warden.on("error", reject).on("close", () => {
      process.stdin.destroy();
      resolve();
    });
  });
}
