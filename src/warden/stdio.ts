// Serves a client that runs outside any sandbox, over a pair of streams: `lorica mcp` and `lorica uplink`.
import { once } from "node:events";
import { Duplex, type Readable, type Writable } from "node:stream";
import { SYSTEM_CLOCK } from "../base/clock.js";
import type { RunCloseFields } from "../record/events.js";
import { Claims } from "./endpoints/claims.js";
import { UNCONFINED_LIMITS, UplinkConnection } from "./endpoints/uplink.js";
import { UplinkHandler } from "./endpoints/uplink-handler.js";
import { openSession } from "./session/open.js";
import { type UnconfinedFlags, unconfinedHostRequest } from "./session/run-spec.js";
import { ENDING_SIGNALS, type Session } from "./session/session.js";

export interface StdioClient {
  readonly input: Readable;
  readonly output: Writable;
  /** Receives one-line messages for the user. */
  onNote(note: string): void;
}

/** Serves the MCP gateway until the client disconnects. Local MCP servers still get sandboxes. */
export function serveGateway(flags: UnconfinedFlags, client: StdioClient): Promise<RunCloseFields> {
  return serveSession(flags, ["lorica", "mcp"], client, async ({ services }) => {
    (await services.gateway()).serve(client.input, client.output);
    await Promise.race([once(client.input, "end"), once(client.output, "error")]).catch(() => {});
  });
}

/** Serves the uplink until the host disconnects. */
export function serveUplink(
  flags: UnconfinedFlags,
  host: string,
  client: StdioClient,
): Promise<RunCloseFields> {
  return serveSession(flags, ["lorica", "uplink", host], client, async ({ services, levels, run }) => {
    const handler = new UplinkHandler({
      services,
      run,
      claims: new Claims(services),
      openProposalsMax: UNCONFINED_LIMITS.openProposals,
      onAbuse: () => levels.noteDenial(),
    });
    await new UplinkConnection({
      limits: UNCONFINED_LIMITS,
      clock: SYSTEM_CLOCK,
      run: run.identity.id,
      level: () => levels.level,
      heartbeat: () => undefined,
      serve: (request, hungUp) => handler.serve(request, hungUp),
      onConnection: () => {},
      onAbuse: () => {},
    }).accept(Duplex.from({ readable: client.input, writable: client.output }));
  });
}

/** Keeps a session open until `serve` resolves, a signal arrives or Lorica ends the run. */
async function serveSession(
  flags: UnconfinedFlags,
  command: readonly string[],
  { onNote }: StdioClient,
  serve: (session: Session) => Promise<void>,
): Promise<RunCloseFields> {
  let signalled: Promise<void> | undefined;
  const session = await openSession({
    spec: unconfinedHostRequest(flags),
    command,
    onNote,
    // Until now a signal simply kills the process. From here on the run must get its closing record.
    onSettled: () => {
      signalled = new Promise((resolve) => {
        for (const signal of ENDING_SIGNALS) process.on(signal, () => resolve());
      });
    },
  });
  try {
    const disconnected = Promise.race([signalled, serve(session)]).then(() => ({ code: 0 }));
    return await session.end(await Promise.race([session.aborted, disconnected]));
  } finally {
    await session.close();
  }
}
