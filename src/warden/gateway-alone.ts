import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { errorMessage } from "../errors.js";
import { secretValues } from "../secrets.js";
import type { Setting } from "./boundary.js";
import { markRun, unmarkRun } from "./marks.js";
import { withKeyPaths } from "./memory/key-paths.js";
import { Oversight } from "./oversight.js";
import { type Closing, runRecord } from "./records.js";
import { Servers } from "./servers.js";
import { ENDED_BY_LORICA, type Ending } from "./supervisor.js";
import { exposureOf } from "./unconfined.js";

const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Serves the gateway to a client that is in no sandbox, until it hangs up. The servers are confined and every
 * call is gated, but the records say that the agent was not.
 */
export async function serveGatewayAlone(
  setting: Setting,
  input: Readable,
  output: Writable,
  onNote: (note: string) => void,
): Promise<Closing> {
  const { home, agent, workspace, constitution } = setting;
  const servers = new Servers(await withKeyPaths(setting), []);
  const secrets = [...secretValues(process.env), ...servers.secrets];
  const exposure = exposureOf(home, [], constitution);
  const oversight = new Oversight({
    setting,
    confined: false,
    secrets,
    decoySecret: undefined,
    exposure,
    servers,
    onNote,
  });
  const { ledger, session } = oversight;
  const began = performance.now();
  try {
    await oversight.admit();
    const ended = new Promise<Ending>((end) => {
      oversight.wards.add({
        abort: (error) => end({ code: ENDED_BY_LORICA, error }),
        enforce: async ({ level, cause }) => {
          if (level === 5) end({ code: ENDED_BY_LORICA, terminated: cause });
          return [];
        },
      });
      for (const signal of ENDING_SIGNALS) process.on(signal, () => end({ code: 0 }));
      once(input, "end")
        .finally(() => end({ code: 0 }))
        .catch(() => {});
    });
    markRun(home, { agent, run: session });
    const { mode } = constitution.containment;
    const opening = {
      kind: "open",
      command: ["lorica", "mcp"],
      workspace,
      writable: [],
      withheld: [],
      level: oversight.level,
      mode,
    } as const;
    await ledger.append(
      runRecord(session, opening, { source: "operator", status: "pending", summary: "gateway opened" }),
    );
    oversight.watch();
    (await oversight.gateway()).serve(input, output);

    const ending = await ended;
    await oversight.conclude();
    const closing: Closing = {
      kind: "close",
      ...ending,
      changed: { added: 0, modified: 0, removed: 0 },
      level: oversight.level,
      used: oversight.gate.used,
    };
    const status = ending.code === 0 ? "success" : "failure";
    await ledger.append(
      runRecord(session, closing, {
        source: "gateway",
        status,
        summary: "gateway closed",
        durationMs: performance.now() - began,
      }),
    );
    unmarkRun(home, session.id);
    await ledger
      .checkpointTo("keep")
      .catch((error) => onNote(`no checkpoint was made: ${errorMessage(error)}`));
    return closing;
  } finally {
    await oversight.close();
  }
}
