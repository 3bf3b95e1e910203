// `lorica mcp` and `lorica uplink`. Inside a sandbox they relay to the warden. Outside, they open their own
// session.

import { connect } from "node:net";
import { messageWithHint } from "../../../base/errors.js";
import { isInSandbox } from "../../../base/paths.js";
import type { RunCloseFields } from "../../../record/events.js";
import { ENDPOINT_PORT, GATEWAY_ADDRESS, UPLINK_ADDRESS } from "../../../warden/client/protocol.js";
import type { UnconfinedFlags } from "../../../warden/session/run-spec.js";
import type { StdioClient } from "../../../warden/stdio.js";
import { EXIT, printNote } from "../terminal/output.js";

export async function mcp(flags: UnconfinedFlags): Promise<void> {
  if (isInSandbox()) return relay(GATEWAY_ADDRESS);
  const { serveGateway } = await import("../../../warden/stdio.js");
  await serve((client) => serveGateway(flags, client));
}

export async function uplink(host: string, flags: UnconfinedFlags): Promise<void> {
  if (isInSandbox()) return relay(UPLINK_ADDRESS);
  const { serveUplink } = await import("../../../warden/stdio.js");
  await serve((client) => serveUplink(flags, host, client)).catch((error) => {
    // Send the error on the uplink, because the program that started this one can show it better.
    const message = messageWithHint(error);
    process.stdout.write(`${JSON.stringify({ type: "error", message })}\n`);
    process.exitCode = EXIT.usage;
  });
}

async function serve(run: (client: StdioClient) => Promise<RunCloseFields>): Promise<void> {
  const onNote = (text: string): void => printNote(`lorica: ${text}`);
  // If the client disconnects first, the write error must not prevent the closing record.
  process.stdout.removeAllListeners("error").on("error", () => {});
  try {
    const { code, error } = await run({ input: process.stdin, output: process.stdout, onNote });
    if (error) onNote(error);
    process.exitCode = code;
  } finally {
    process.stdin.destroy();
  }
}

function relay(host: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const warden = connect({ host, port: ENDPOINT_PORT, noDelay: true });
    process.stdin.pipe(warden).pipe(process.stdout);
    warden.on("error", reject).on("close", () => {
      process.stdin.destroy();
      resolve();
    });
  });
}
