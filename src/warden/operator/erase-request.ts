// Carries out an operator's request to erase stored text, and records who made it.
import { type Erasure, eraseText } from "./erasure.js";
import { findCall } from "./find-call.js";
import { findRun, type OpenAgent } from "./open-agent.js";

/** Each field that is set narrows what is erased. With none, all of the agent's stored text is erased. */
interface EraseRequest {
  /** The start of a call's id. */
  readonly call?: string | undefined;
  /** The start of a run's id, or `last`. */
  readonly run?: string | undefined;
  readonly beforeMs?: number | undefined;
}

/** The request is sealed first, so that text never disappears without a record of who asked for that. */
export async function recordAndErase(
  agent: OpenAgent,
  request: EraseRequest,
  knownHosts: readonly string[],
): Promise<Erasure> {
  const { beforeMs } = request;
  const call = request.call === undefined ? undefined : (await findCall(agent, request.call)).call;
  const opening = request.run === undefined ? undefined : await findRun(agent, request.run);
  const run = opening?.run;
  const scope = [
    call && `of call ${call}`,
    run && `of run ${run}`,
    beforeMs && `from before ${new Date(beforeMs).toISOString()}`,
  ];
  const act = { act: "erase", call: call ?? null, of_run: run ?? null, before_ms: beforeMs ?? null };
  const summary = `erased the kept text ${scope.filter(Boolean).join(", ") || "of all calls"}`;
  await agent.ledger.append(agent.operator.record(act, summary));
  return eraseText(agent, { call, run: opening, beforeMs }, knownHosts);
}
