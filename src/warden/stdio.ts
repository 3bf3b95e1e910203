import { once } from "node:events";
import { realpathSync } from "node:fs";
import { Duplex, type Readable, type Writable } from "node:stream";
import { clockSetting } from "../base/clock.js";
import { resolveAgent, resolveHome } from "../base/home.js";
import { secretValues } from "../base/secrets.js";
import { hearFromFleet } from "../policy/orders/contact.js";
import { governingConstitution } from "../policy/orders/governing.js";
import type { SealedCapsule } from "../record/capsule/model.js";
import type { Closing } from "../record/events.js";
import { withKeyPaths } from "../sandbox/boundary/key-paths.js";
import type { Setting } from "../sandbox/boundary/model.js";
import { exposureOf } from "../sandbox/boundary/unconfined.js";
import { markRun, unmarkRun } from "../sandbox/workspace/run-marks.js";
import { Claims } from "./endpoints/claims.js";
import { Petitions } from "./endpoints/uplink-handler.js";
import { UNCONFINED_LIMITS, Uplink } from "./endpoints/uplink.js";
import { Oversight } from "./oversight.js";
import { commandFields } from "./records.js";
import { recoverAbandonedRuns } from "./session/recovery.js";
import { recordedCommand } from "./session/redaction.js";
import { Servers } from "./tools/mcp-servers.js";
import { ENDED_BY_LORICA, type Ending } from "./confined/supervisor.js";

export const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface Client {
  readonly input: Readable;
  readonly output: Writable;
  /** Hears what the user should know. */
  onNote(note: string): void;
}

/** Whose calls these are and what governs them, in the current folder. First sweeps after runs that were cut short. */
export async function settingHere(
  given: { readonly [Key in "home" | "agent" | "policy"]?: string | undefined },
  onNote: Client["onNote"],
): Promise<Setting> {
  const [home, workspace] = [resolveHome(given.home), realpathSync(".")];
  for (const { path, reason } of (await recoverAbandonedRuns(home)).quarantined)
    onNote(`an earlier run left ${path}, ${reason}; it is quarantined`);
  const agent = resolveAgent(given.agent, home);
  await hearFromFleet(home);
  const constitution = await governingConstitution({
    home,
    agent,
    cwd: workspace,
    flags: { policy: given.policy },
  });
  return { home, agent, workspace, constitution };
}

/** Serves the gateway to a client that is in no sandbox, until it hangs up. Its servers are confined all the same. */
export function serveGatewayAlone(setting: Setting, client: Client): Promise<Closing> {
  return runAlone(setting, ["lorica", "mcp"], client, async (oversight) => {
    (await oversight.gateway()).serve(client.input, client.output);
    await Promise.race([once(client.input, "end"), once(client.output, "error")]).catch(() => {});
  });
}

/** Serves the uplink to a host that is in no sandbox, until it hangs up. */
export function serveUplinkAlone(setting: Setting, host: string, client: Client): Promise<Closing> {
  return runAlone(setting, ["lorica", "uplink", host], client, async (oversight) => {
    const petitions = new Petitions(oversight, new Claims(oversight), UNCONFINED_LIMITS.openProposals);
    await new Uplink({
      limits: UNCONFINED_LIMITS,
      run: oversight.session.id,
      level: () => oversight.level,
      heartbeat: () => undefined,
      serve: (request, hungUp) => petitions.serve(request, hungUp),
      onConnection: () => {},
      onAbuse: () => {},
    }).take(Duplex.from({ readable: client.input, writable: client.output }));
  });
}

/** Every call is gated, and the records say that the agent was not confined. */
export async function overseeUnconfined(
  setting: Setting,
  onNote: Client["onNote"],
  run?: string,
): Promise<Oversight> {
  const servers = new Servers(await withKeyPaths(setting), []);
  return new Oversight({
    setting,
    run,
    confined: false,
    secrets: [...secretValues(process.env), ...servers.secrets],
    decoySecret: undefined,
    exposure: exposureOf(setting.home, [], setting.constitution),
    servers,
    onNote,
  });
}

export function openUnconfined(
  { writer, setting, level, secrets }: Oversight,
  command: readonly string[],
  host?: string,
): Promise<SealedCapsule> {
  const { workspace, constitution } = setting;
  const opening = {
    kind: "run/open",
    ...commandFields(recordedCommand(command, secrets)),
    host,
    workspace,
    writable: [],
    withheld: [],
    level,
    mode: constitution.containment.mode,
    clock: clockSetting(),
  } as const;
  return writer.seal(opening, { source: "operator", status: "pending", summary: "run opened, unconfined" });
}

export async function closeUnconfined(
  oversight: Oversight,
  ending: Ending,
  durationMs: number,
): Promise<Closing> {
  await oversight.conclude();
  const closing: Closing = {
    ...ending,
    changed: { added: 0, modified: 0, removed: 0 },
    level: oversight.level,
    used: oversight.gate.used,
  };
  const status = ending.code === 0 ? "success" : "failure";
  await oversight.writer.seal(
    { kind: "run/close", ...closing },
    { source: "gateway", status, summary: "run closed", durationMs },
  );
  await oversight.checkpoint();
  return closing;
}

/** A run whose agent is in no sandbox. */
export interface LoneRun {
  readonly oversight: Oversight;
  /** Resolves if Lorica ends the run, after which it must be closed. */
  readonly ended: Promise<Ending>;
  close(ending: Ending): Promise<Closing>;
}

export async function beginAlone(
  setting: Setting,
  command: readonly string[],
  onNote: Client["onNote"],
  host?: string,
): Promise<LoneRun> {
  const { home, agent } = setting;
  const oversight = await overseeUnconfined(setting, onNote);
  const { session } = oversight;
  const began = performance.now();
  const close = async (ending: Ending): Promise<Closing> => {
    try {
      const closing = await closeUnconfined(oversight, ending, performance.now() - began);
      unmarkRun(home, session.id);
      return closing;
    } finally {
      await oversight.close();
    }
  };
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
    });
    markRun(home, { agent, run: session });
    await openUnconfined(oversight, command, host);
    oversight.watch();
    return { oversight, ended, close };
  } catch (error) {
    await oversight.close();
    throw error;
  }
}

/** `serve` resolves once the client has gone. */
async function runAlone(
  setting: Setting,
  command: readonly string[],
  { onNote }: Client,
  serve: (oversight: Oversight) => Promise<void>,
): Promise<Closing> {
  const signalled = new Promise<void>((end) => {
    for (const signal of ENDING_SIGNALS) process.on(signal, () => end());
  });
  const { oversight, ended, close } = await beginAlone(setting, command, onNote);
  try {
    const gone = Promise.race([signalled, serve(oversight)]).then(() => ({ code: 0 }));
    return await close(await Promise.race([ended, gone]));
  } catch (error) {
    await oversight.close();
    throw error;
  }
}
