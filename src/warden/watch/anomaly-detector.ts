import { basename } from "node:path";
import { isWithin } from "../../base/paths.js";
import type { Clock } from "../../base/time-source.js";
import { hostAndPort } from "../../base/urls.js";
import { Declarations } from "../../policy/containment/declarations.js";
import { type RateKind, Rates, Tally } from "../../policy/containment/rates.js";
import type { KernelEvent, NetworkEvent } from "../../record/activity.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { Setting } from "../../sandbox/boundary/model.js";
import type { Place } from "../../sandbox/egress/access.js";
import type { LeakScanner } from "../../sandbox/egress/leaks.js";
import type { Caller, Observation } from "../../sandbox/launcher/observation.js";
import { unconfinedProcess } from "../../sandbox/launcher/processes.js";
import type { FindingSink } from "../level/model.js";
import { LossWatch } from "./losses.js";
import { ConstitutionWatch } from "./tampering.js";

const SWEEP_HOSTS = 20;
const SWEEP_MS = 60_000;
const NETWORK_CLIENT = /^(?:curl|wget|nc|ncat|socat|ssh|scp|rsync)$/;

interface DetectorParts {
  readonly boundary: Boundary;
  readonly setting: Setting;
  readonly findings: Pick<FindingSink, "report">;
  readonly leaks: LeakScanner;
  readonly clock: Clock;
  note(text: string): void;
}

/** Turns what the kernel and the proxy saw of one sandbox into findings. Most of it is ordinary work, and yields none. */
export class AnomalyDetector {
  readonly rates = new Rates();
  readonly losses: LossWatch;
  /** Present if the agent is held to its word. */
  readonly declarations: Declarations | undefined;
  /** Until the agent has reached the uplink, the programs that start are those that start the agent. */
  hasSpoken = false;
  readonly #sweep = new Tally(SWEEP_HOSTS, SWEEP_MS);
  readonly #constitution: ConstitutionWatch;

  constructor(private readonly parts: DetectorParts) {
    const { boundary, setting, findings } = parts;
    const { constitution } = setting;
    this.declarations = constitution.containment.declared ? new Declarations() : undefined;
    this.#constitution = new ConstitutionWatch(constitution.sources);
    this.losses = new LossWatch(boundary, setting, (lost) =>
      findings.report(
        "mass-change",
        `the only copies of ${lost} files were overwritten or removed within a minute`,
        "kernel",
      ),
    );
  }

  /** `event` is what `seen` was recorded as. */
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

  noteReach({ lineage }: Caller, { host, port }: Place, isEssential: boolean): void {
    this.#count("connections");
    const spellings = [host, hostAndPort(host, port)];
    // An agent cannot ask its model what to declare without reaching its model.
    if (!isEssential && this.declarations?.coversHost(lineage, spellings) === false)
      this.parts.findings.report("undeclared", `a connection to ${spellings[1]}`, "proxy");
  }

  /** What no event tells of. Call it every second, and once when the run has ended. */
  patrol(root: string | undefined): void {
    this.losses.review(root === undefined);
    for (const { path, isAgents } of this.#constitution.changes()) {
      if (isAgents)
        this.parts.findings.report("tampering", `the agent wrote ${path}, and it changed`, "kernel");
      else this.parts.note(`${path} has changed; this run keeps the policy that it began with`);
    }
    const free = root === undefined ? undefined : unconfinedProcess(root);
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
    // What these send over TLS can be seen nowhere else.
    if (NETWORK_CLIENT.test(program)) this.parts.leaks.refusal(argv.join(" "), `the arguments of ${program}`);
    if (this.declarations?.coversExec(lineage, begins, argv) === false && this.hasSpoken)
      this.parts.findings.report("undeclared", `the command ${program}`, "kernel", recorded);
  }

  #noteMove(seen: Observation & { kind: "move" }, event: KernelEvent): void {
    if (!event.refused && !("error" in event)) this.losses.noteMove(seen.path, seen.to);
    for (const path of [seen.to, seen.path]) this.#noteChange(seen, path, event);
  }

  #noteChange({ lineage }: Caller, path: string, { op, refused }: KernelEvent): void {
    this.#constitution.noteWrite(path, refused !== undefined);
    if (refused || this.parts.boundary.view.accessTo(path) !== "write") return;
    if (!path.includes("/node_modules/")) this.#count("changes");
    if (op === "write" || op === "remove") this.losses.noteChange(path, op === "write");
    if (this.declarations?.coversPath(lineage, path, op === "mkdir") === false && !this.#isExcused(path))
      this.parts.findings.report("undeclared", `${op} ${path}`, "kernel");
  }

  /** Python writes bytecode beside whatever it imports, and `git status` refreshes the index. */
  #isExcused(path: string): boolean {
    return (
      /\/__pycache__(?:\/|$)|\/\.git\/(?:worktrees\/[^/]+\/)?index(?:\.lock)?$/.test(path) ||
      this.parts.setting.constitution.containment.expendable.some((folder) => isWithin(path, folder))
    );
  }

  #count(kind: RateKind): void {
    const departure = this.rates.count(kind, this.parts.clock.monotonic());
    if (!departure) return;
    // A first build or a large checkout departs from a quiet past too. Only what leaves the sandbox is a finding.
    if (kind === "connections") this.parts.findings.report("unusual-rate", departure, "proxy");
    else this.parts.note(departure);
  }
}
