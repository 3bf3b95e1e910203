import { setImmediate as nextTurn } from "node:timers/promises";
import { errorMessage } from "../base/errors.js";
import { agentFolder, holdName } from "../base/home.js";
import { tracePath } from "../base/paths.js";
import { secretValues } from "../base/secrets.js";
import { type Boundary, drawBoundary } from "../sandbox/boundary/boundary.js";
import { withKeyPaths } from "../sandbox/boundary/key-paths.js";
import { exposureOf } from "../sandbox/boundary/unconfined.js";
import { routesOf } from "../sandbox/egress/routes/route.js";
import type { Sandbox } from "../sandbox/launcher/launcher.js";
import { isRunning } from "../sandbox/workspace/run-marks.js";
import { Confinement, type RunReport } from "./confinement.js";
import type { SessionSetting } from "./oversight.js";
import { Oversight } from "./oversight.js";
import { Servers } from "./tools/mcp-servers.js";
import { collectOutput, relayStreams } from "./confined/streams.js";

// Listening for SIGUSR1 also keeps it from opening Node's debugger in the warden.
const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

export interface RunRequest extends SessionSetting {
  readonly command: readonly string[];
  /** Keeps what is writable as it was, for `diff` and `undo`. */
  readonly snapshot: boolean;
  /** The command gets pipes for the terminal, and outlives that. */
  readonly unattended: boolean;
  /** With `unattended`, takes the output in place of the terminal. The command then gets no input. */
  onOutput?(chunk: Buffer): void;
  /** With `unattended`, hears the run's id once it is admitted, and returns what takes a copy of its output. */
  readonly keepOutput?: ((run: string) => (chunk: Buffer) => void) | undefined;
  /** Hears what the user should know. */
  onNote(note: string): void;
}

/** One supervised run. Throws if the command never started, or if its record could not be kept. */
export async function runConfined(given: RunRequest): Promise<RunReport> {
  const request = await withKeyPaths(given);
  const { home, workspace, constitution, onNote } = request;
  const writable = [workspace, ...constitution.files.write].map((path) => tracePath(path).real);
  const servers = new Servers(request, writable);
  const routes = routesOf(constitution.credentials, request.profile?.logins);
  const known = secretValues({ ...process.env, ...constitution.environment.set });
  const secrets = [...known, ...servers.secrets, ...routes.flatMap((route) => route.secrets)];
  const boundary = drawBoundary(request, { routes, code: servers.code, secrets });
  for (const note of boundary.notes) onNote(note);

  const exposure = exposureOf(home, boundary.view.writable, constitution);
  const oversight = new Oversight({
    setting: request,
    confined: true,
    secrets: boundary.secrets,
    decoySecret: boundary.decoySecret,
    exposure,
    servers,
    onNote,
  });
  let confinement: Confinement | undefined;
  let relayed: Promise<unknown> | undefined;
  let stopForwarding: (() => void) | undefined;
  try {
    // The ledger opens while the launcher builds.
    const admitted = nextTurn().then(() => oversight.admit());
    admitted.catch(() => {}); // It is awaited next.
    confinement = await Confinement.build(request, boundary, oversight).finally(() =>
      admitted.catch(() => {}),
    );
    await admitted;
    const keepOutput = request.keepOutput?.(oversight.session.id);
    const keepChanges = request.snapshot ? await takeSnapshot(request, boundary, oversight) : undefined;
    stopForwarding = forwardSignals(confinement.sandbox, oversight, request.unattended);
    if (request.onOutput) relayed = collectOutput(confinement.sandbox, request.onOutput);
    else if (request.unattended) relayed = relayStreams(confinement.sandbox, keepOutput);
    const releaseName = holdName(home, workspace);
    const report = await confinement.carryOut();
    releaseName();
    await oversight.checkpoint();
    keepChanges?.();
    return report;
  } finally {
    await Promise.all([confinement?.release(), oversight.close()]);
    await relayed;
    stopForwarding?.();
  }
}

/** Returns what completes the snapshot once the run is over. Servers write on the agent's word, so theirs counts too. */
async function takeSnapshot(
  { home, agent, constitution, onNote, keyPaths = [] }: RunRequest,
  { survey, denied }: Boundary,
  oversight: Oversight,
): Promise<() => void> {
  const run = oversight.session.id;
  const { Snapshots } = await import("../sandbox/snapshot/snapshots.js");
  const snapshots = new Snapshots(agentFolder(home, agent), (each) => isRunning(home, each));
  const { roots, excluded } = survey.order.area;
  const real = (paths: readonly string[]): string[] => paths.map((path) => tracePath(path).real);
  const served = real(Object.values(constitution.servers).flatMap(({ write }) => write));
  const area = {
    roots: [...new Set([...roots, ...served])],
    excluded: [...excluded, ...real([home, ...denied, ...keyPaths])],
  };
  snapshots.take(run, area, onNote);
  const redactedPaths = snapshots.redactedPathsOf(run);
  oversight.onRedactedChange = (how, path) => {
    try {
      redactedPaths.add(how, path);
    } catch (error) {
      oversight.onRedactedChange = undefined;
      onNote(`some of the run's changes will need \`lorica undo --all\`: ${errorMessage(error)}`);
    }
  };
  return () => {
    try {
      snapshots.complete(run);
    } catch (error) {
      onNote(`what the run changed could not be kept for undo: ${errorMessage(error)}`);
    }
  };
}

/** Passes the user's signals on, until the returned function is called. None of them ends the warden. */
function forwardSignals(sandbox: Sandbox, oversight: Oversight, unattended: boolean): () => void {
  const signals = FORWARDED_SIGNALS.filter((signal) => !unattended || signal !== "SIGHUP");
  // A frozen tree would never act on one.
  const forward = (signal: NodeJS.Signals): void =>
    oversight.level >= 4 && !signal.startsWith("SIGUSR") ? sandbox.kill() : sandbox.signal(signal);
  for (const signal of signals) process.on(signal, forward);
  return () => {
    for (const signal of signals) process.off(signal, forward);
  };
}
