import type { MemoryOperation, OutcomeReport, Refused, UplinkReply } from "../client/protocol.js";
import { Claims, toRefusedReply } from "../endpoints/claims.js";
import { findOpenIntent, unfinishedHostCalls } from "../gate/resume.js";
import { openSession } from "../session/open.js";
import type { RunSpecRequest } from "../session/run-spec.js";
import type { Session } from "../session/session.js";
import { type HookBackend, type HookedCall, NEVER_REPORTED } from "./model.js";

interface HookInvocation {
  readonly spec: RunSpecRequest;
  readonly host: string;
  readonly conversation: string;
  /** Aborts when the host stops waiting for this hook. */
  readonly signal: AbortSignal;
  onNote(note: string): void;
}

/**
 * Handles one hook of a host that is not under `lorica run`. The hook's process is its own warden for that
 * moment. All hooks of one conversation share one run, and each reads the run's state back from the ledger.
 */
export class StandaloneHookBackend implements HookBackend {
  readonly servers: readonly string[];
  readonly #claims: Claims;

  private constructor(
    private readonly session: Session,
    private readonly signal: AbortSignal,
  ) {
    this.servers = Object.keys(session.services.spec.constitution.servers);
    this.#claims = new Claims(session.services);
  }

  static async open({ signal, ...request }: HookInvocation): Promise<StandaloneHookBackend> {
    const session = await openSession({ ...request, command: ["lorica", "hook", request.host] });
    return new StandaloneHookBackend(session, signal);
  }

  async propose(call: HookedCall): Promise<Refused | undefined> {
    const onHeld = (): void => this.session.keepSharedRunLive();
    const admitted = await this.#claims.propose({ ...call, onHeld }, this.signal);
    this.session.services.gate.handOver(); // A later hook reports the outcome.
    return "finish" in admitted ? undefined : toRefusedReply(admitted);
  }

  async report(call: HookedCall, report: OutcomeReport): Promise<void> {
    const { gate, ledger, session } = this.session.services;
    const intent = await findOpenIntent(ledger, session.id, call.hostCall);
    await this.#claims.report(gate.reopen({ source: "claim", ...call }, intent), report);
  }

  useMemory(operation: MemoryOperation, args: Readonly<Record<string, unknown>>): Promise<UplinkReply> {
    return this.#claims.useMemory(operation, args, this.signal, () => this.session.keepSharedRunLive());
  }

  async noteEnd(ended: "turn" | "conversation"): Promise<void> {
    if (ended === "turn") return this.session.checkpoint();
    const { gate, ledger, session } = this.session.services;
    const unfinished = await unfinishedHostCalls(ledger, session.id);
    await Promise.all(
      unfinished.map(({ tool, host, hostCall, record }) =>
        gate.reopen({ source: "claim", tool, host, hostCall }, record).finish(NEVER_REPORTED),
      ),
    );
    await this.session.end({ code: 0 });
  }

  close(): Promise<void> {
    return this.session.close();
  }
}
