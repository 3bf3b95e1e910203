// `lorica run`: a session whose agent is a command in a sandbox.
import type { Readable, Writable } from "node:stream";
import { pinAgentName } from "../base/home.js";
import type { RunSpec } from "../sandbox/boundary/model.js";
import type { DraftRun } from "../sandbox/draft/run.js";
import type { Sandbox } from "../sandbox/launcher/launcher.js";
import type { RunReport, SandboxedCommand } from "./confined/sandboxed-command.js";
import { SnapshotRecorder } from "./confined/snapshot.js";
import type { HookInterpreter } from "./hooks/model.js";
import type { LevelView } from "./level/model.js";
import { openSession, type SessionRequest } from "./session/open.js";

// Listening for SIGUSR1 also stops it from opening Node's debugger in the warden.
const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

type OutputSink = (chunk: Buffer) => void;

interface RunRequest extends Pick<SessionRequest, "spec" | "command" | "clock" | "onSettled" | "onNote"> {
  /** Takes a snapshot of the writable folders first, for `lorica diff` and `lorica undo`. */
  readonly snapshot: boolean;
  /** Works on a draft: a new one, or that of the run whose id starts with `continued`. */
  readonly draft?: { readonly continued?: string | undefined } | undefined;
  /** Gives the command pipes instead of the terminal, and keeps it running if the terminal closes. */
  readonly unattended: boolean;
  readonly interpretHook?: HookInterpreter;
  /** With `unattended`, receives the output instead of the terminal. The command then gets no input. */
  onOutput?(chunk: Buffer): void;
  /**
   * With `unattended`, is called once the run may start. The function that it returns gets a copy of the
   * output.
   */
  keepOutput?(run: string, spec: RunSpec): OutputSink;
}

/**
 * Runs a command in a sandbox until it ends. Throws if it never started, or if its records could not be
 * written.
 */
export async function runConfined(request: RunRequest): Promise<RunReport> {
  if (!request.draft) return runSession(request, undefined);
  const { DraftRun } = await import("../sandbox/draft/run.js");
  const draft = new DraftRun(request.draft.continued, request.onNote);
  try {
    return await runSession(request, draft);
  } finally {
    draft.close();
  }
}

async function runSession(request: RunRequest, draft: DraftRun | undefined): Promise<RunReport> {
  const { unattended, interpretHook, onNote } = request;
  let snapshot: SnapshotRecorder | undefined;
  const session = await openSession({
    ...request,
    sandbox: {
      snapshot: request.snapshot,
      draft,
      piped: unattended,
      interpretHook,
      onRedactedChange: (how, path) => snapshot?.noteRedactedChange(how, path),
    },
  });
  const command = session.sandbox as SandboxedCommand;
  const { spec } = session.services;
  const { id } = session.run.identity;
  let relayed: Promise<unknown> | undefined;
  let stopForwarding: (() => void) | undefined;
  try {
    const keepOutput = unattended ? request.keepOutput?.(id, spec) : undefined;
    if (request.snapshot) snapshot = await SnapshotRecorder.take(id, spec, command.boundary, onNote);
    stopForwarding = forwardSignals(command.sandbox, session.levels, unattended);
    if (request.onOutput) relayed = collectOutput(command.sandbox, request.onOutput);
    else if (unattended) relayed = relayStreams(command.sandbox, keepOutput);
    const releaseName = pinAgentName(spec.home, spec.workspace);
    const report = await command.run(snapshot);
    releaseName();
    await session.checkpoint();
    return report;
  } finally {
    snapshot?.complete(); // A run whose records could not be written must be undoable too.
    await session.close();
    await relayed;
    stopForwarding?.();
  }
}

/**
 * Passes the user's signals to the sandbox until the returned function is called. None of them ends the
 * warden.
 */
function forwardSignals(sandbox: Sandbox, levels: LevelView, unattended: boolean): () => void {
  const signals = FORWARDED_SIGNALS.filter((signal) => !unattended || signal !== "SIGHUP");
  // Frozen processes cannot handle a signal, so a request to stop kills them.
  const forward = (signal: NodeJS.Signals): void =>
    levels.level >= 4 && !signal.startsWith("SIGUSR") ? sandbox.kill() : sandbox.signal(signal);
  for (const signal of signals) process.on(signal, forward);
  return () => {
    for (const signal of signals) process.off(signal, forward);
  };
}

/**
 * Relays a command's streams to and from a terminal that may close. Resolves once the command's output has
 * ended.
 */
function relayStreams({ pipes }: Sandbox, keep: OutputSink | undefined): Promise<unknown> {
  pipes.stdin.on("error", () => {}); // The command does not have to read its input.
  if (process.stdin.isTTY) pipes.stdin.end();
  else process.stdin.on("error", () => pipes.stdin.end()).pipe(pipes.stdin);
  return Promise.all([
    relay(pipes.stdout, process.stdout, keep),
    relay(pipes.stderr, process.stderr, keep),
  ]).finally(() => process.stdin.destroy());
}

/** Passes all of a command's output to `onOutput`, and gives the command no input. */
function collectOutput({ pipes }: Sandbox, onOutput: (chunk: Buffer) => void): Promise<unknown> {
  pipes.stdin.on("error", () => {}).end();
  return Promise.all([pipes.stdout, pipes.stderr].map((output) => output.forEach(onOutput)));
}

/** Copies one stream. Output that can no longer be written is dropped, so that the command never notices. */
async function relay(from: Readable, to: Writable, keep: OutputSink | undefined): Promise<void> {
  for await (const chunk of from) {
    keep?.(chunk);
    await new Promise((written) => to.write(chunk, written));
  }
}
