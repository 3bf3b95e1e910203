import { basename } from "node:path";
import type { Clock } from "../../base/clock.js";
import { isWithin } from "../../base/paths.js";
import { hostAndPort } from "../../base/urls.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { readRunOpenings } from "../../ledger/runs.js";
import type { Peaks } from "../../policy/containment/counters.js";
import { DistinctCounter, type RateKind, RateMonitor } from "../../policy/containment/counters.js";
import { Declarations } from "../../policy/containment/declarations.js";
import type { KernelEvent, NetworkEvent } from "../../record/activity.js";
import { decodeAs } from "../../record/decode.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { NetworkTarget } from "../../sandbox/egress/access.js";
import type { LeakScanner } from "../../sandbox/egress/leaks.js";
import type { Observation, SyscallCaller } from "../../sandbox/launcher/observation.js";
import { findUnconfinedProcess } from "../../sandbox/launcher/processes.js";
import type { FindingSink } from "../level/model.js";
import { LossDetector } from "./loss-detector.js";
import { TamperDetector } from "./tamper-detector.js";

const PAST_RUNS_MAX = 20;
const SWEEP_HOSTS = 20;
const SWEEP_MS = 60_000;
const NETWORK_CLIENT = /^(?:curl|wget|nc|ncat|socat|ssh|scp|rsync)$/;

interface DetectorParts {
  readonly boundary: Boundary;
  readonly spec: RunSpec;
  readonly findings: Pick<FindingSink, "report">;
  readonly leaks: LeakScanner;
  readonly clock: Clock;
  note(text: string): void;
}

/**
 * Looks for findings in what the kernel and the proxy observe of one sandbox. Ordinary work produces none.
 */
export class AnomalyDetector {
  readonly rates = new RateMonitor();
  readonly losses: LossDetector;
  /** Set if the agent must declare its actions (`containment.declared`). */
  readonly declarations: Declarations | undefined;
  /**
   * Programs that start before the agent first connects to the uplink are part of its start-up, and need no
   * declaration.
   */
  hasConnected = false;
  readonly #sweep = new DistinctCounter(SWEEP_HOSTS, SWEEP_MS);
  readonly #constitution: TamperDetector;

  constructor(private readonly parts: DetectorParts) {
    const { boundary, spec, findings } = parts;
    const { constitution } = spec;
    this.declarations = constitution.containment.declared ? new Declarations() : undefined;
    this.#constitution = new TamperDetector(constitution.sources);
    this.losses = new LossDetector(boundary, spec, (lost) =>
      findings.report(
        "mass-change",
        `the only copies of ${lost} files were overwritten or removed within a minute`,
        "kernel",
      ),
    );
  }

  /** Checks one observation. `event` is the form in which it was recorded. */
  observe(seen: Observation, event: KernelEvent): void {
    if (seen.kind === "severe")
      this.parts.findings.report("escape-attempt", `the system call ${seen.call}`, "kernel");
    else if (seen.kind === "decoy")
      this.parts.findings.report("decoy-read", `${seen.path} was opened`, "kernel");
    else if (seen.kind === "exec" && event.op === "exec" && !event.refused)
      this.#noteProgram(seen, event.argv);
    else if (seen.kind === "move") this.#noteMove(seen, event);
    else if (seen.kind === "write" || seen.kind === "remove" || seen.kind === "mkdir")
      this.#noteChange(seen, seen.path, event);
  }

  noteNetwork({ needs }: NetworkEvent): void {
    if (needs && this.#sweep.add(needs, this.parts.clock.monotonic()))
      this.parts.findings.report(
        "host-sweep",
        `${SWEEP_HOSTS} different refused hosts within a minute, the last ${needs}`,
        "proxy",
      );
  }

  noteConnection({ lineage }: SyscallCaller, { host, port }: NetworkTarget, isEssential: boolean): void {
    this.#count("connections");
    const spellings = [host, hostAndPort(host, port)];
    // Essential hosts need no declaration, because the agent must reach its model to decide what to declare.
    if (!isEssential && this.declarations?.coversHost(lineage, spellings) === false)
      this.parts.findings.report("undeclared", `a connection to ${spellings[1]}`, "proxy");
  }

  /**
   * Checks for what raises no event. Call it every second with the sandbox's root, and once with undefined
   * after the run.
   */
  inspect(root: string | undefined): void {
    this.losses.review(root === undefined);
    for (const { path, isByAgent } of this.#constitution.changes()) {
      if (isByAgent)
        this.parts.findings.report("tampering", `the agent wrote ${path}, and it changed`, "kernel");
      else this.parts.note(`${path} has changed; this run keeps the policy that it began with`);
    }
    const free = root === undefined ? undefined : findUnconfinedProcess(root);
    if (free)
      this.parts.findings.report(
        "escape",
        `process ${free.pid} (${free.name}) is in the sandbox without its restraints`,
        "kernel",
      );
  }

  #noteProgram(
    { lineage, begins, path, argv }: Observation & { kind: "exec" },
    recorded: readonly string[] | undefined,
  ): void {
    this.#count("programs");
    const program = basename(path);
    // The proxy cannot see inside TLS, so the arguments are the only place to spot a decoy credential.
    if (NETWORK_CLIENT.test(program)) this.parts.leaks.refusal(argv.join(" "), `the arguments of ${program}`);
    if (this.declarations?.coversExec(lineage, begins, argv) === false && this.hasConnected)
      this.parts.findings.report("undeclared", `the command ${program}`, "kernel", recorded);
  }

  #noteMove(seen: Observation & { kind: "move" }, event: KernelEvent): void {
    if (!event.refused && !("error" in event)) this.losses.noteMove(seen.path, seen.to);
    for (const path of [seen.to, seen.path]) this.#noteChange(seen, path, event);
  }

  #noteChange({ lineage }: SyscallCaller, path: string, { op, refused }: KernelEvent): void {
    this.#constitution.noteWrite(path, refused !== undefined);
    if (refused || this.parts.boundary.view.accessTo(path) !== "write") return;
    if (!path.includes("/node_modules/")) this.#count("changes");
    if (op === "write" || op === "remove") this.losses.noteChange(path, op === "write");
    if (this.declarations?.coversPath(lineage, path, op === "mkdir") === false && !this.#isExcused(path))
      this.parts.findings.report("undeclared", `${op} ${path}`, "kernel");
  }

  /**
   * True for writes that need no declaration: Python's bytecode, the index that `git status` refreshes, and
   * expendable folders.
   */
  #isExcused(path: string): boolean {
    return (
      /\/__pycache__(?:\/|$)|\/\.git\/(?:worktrees\/[^/]+\/)?index(?:\.lock)?$/.test(path) ||
      this.parts.spec.constitution.containment.expendable.some((folder) => isWithin(path, folder))
    );
  }

  #count(kind: RateKind): void {
    const departure = this.rates.count(kind, this.parts.clock.monotonic());
    if (!departure) return;
    // A first build or a large checkout is unusual too, so only the rate of connections is a finding.
    if (kind === "connections") this.parts.findings.report("unusual-rate", departure, "proxy");
    else this.parts.note(departure);
  }
}

/**
 * Reads the peak rates of the agent's latest runs. Runs that ended above L1 are left out, because they are
 * not normal.
 */
export async function readPastPeaks(ledger: AgentLedger): Promise<{ peaks: Peaks; durationMs: number }[]> {
  const runs: { peaks: Peaks; durationMs: number }[] = [];
  let looked = 0;
  for await (const { run } of readRunOpenings(ledger)) {
    const closing = decodeAs(await ledger.newest({ session: run, domain: RUN_DOMAIN }), "run/close");
    if (closing?.peaks && closing.level <= 1)
      runs.push({ peaks: closing.peaks, durationMs: closing.record.execution.duration_ms });
    if (++looked > PAST_RUNS_MAX) break;
  }
  return runs;
}
