// Records that a program added through `lorica/ledger`. They may hold arguments and results, which stay there.
import type { SealedCapsule } from "../../record/capsule/model.js";
import { modelOperation, type Operation, toolOperation } from "./operations.js";
import { nanoseconds } from "./otlp.js";
import {
  type Chain,
  errorOf,
  type Place,
  type Sketch,
  secondsBetween,
  spanIdOf,
  timeOf,
  traceIdOf,
  uriOf,
  witnessOf,
} from "./span.js";

const REMEMBERED_MAX = 10_000;

/** Whether `ledger.audit` sealed `record` as the end of `intent`. */
export function isOutcomeOf(intent: SealedCapsule, record: SealedCapsule): boolean {
  return (
    intent.outcome.status === "pending" &&
    record.outcome.status !== "pending" &&
    record.domain === intent.domain &&
    record.type === intent.type &&
    record.trigger.source === intent.trigger.source &&
    record.execution.tool_calls[0]?.tool === intent.trigger.source
  );
}

export class LibrarySpans {
  /** Spares a walk to the root where each record is the child of the one before. */
  readonly #traces = new Map<string, string>();

  constructor(private readonly chain: Chain) {}

  /** From an audited call's outcome, from an intent that has none, or from a record that stands alone. */
  async sketch(record: SealedCapsule): Promise<Sketch> {
    const intent = await this.#intentOf(record);
    const first = intent ?? record;
    const start = timeOf(first);
    const end = intent ? timeOf(record) : start + nanoseconds(record.execution.duration_ms);
    const operation = operationOf(first, record);
    const [error, witness] = [errorOf(record), witnessOf(record)];
    const isPending = record.outcome.status === "pending";
    const ran = isPending ? undefined : operation?.measure(secondsBetween(start, end), error, witness);
    return {
      record,
      place: await this.#placeOf(first),
      name: operation?.name ?? `${first.type} ${first.trigger.source || first.domain}`,
      isClient: operation?.isClient ?? false,
      start,
      end,
      error,
      attributes: {
        ...operation?.attributes,
        "gen_ai.conversation.id": first.context.session_id,
        "lorica.intent.uri": intent && uriOf(this.chain.agent, intent),
        "lorica.domain": first.domain,
        "lorica.authority": first.authority.type,
        "lorica.unfinished": isPending || undefined,
      },
      measurements: error === "refused" ? [["lorica.refusals", 1, witness]] : (ran ?? []),
    };
  }

  /** Only an earlier record counts, so no walk can go in a circle. */
  async #parentOf(record: SealedCapsule): Promise<SealedCapsule | undefined> {
    const parent = (await this.chain.find(record.parent_id))?.record;
    return parent && parent.sequence < record.sequence ? parent : undefined;
  }

  async #intentOf(record: SealedCapsule): Promise<SealedCapsule | undefined> {
    const parent = await this.#parentOf(record);
    return parent && isOutcomeOf(parent, record) ? parent : undefined;
  }

  async #placeOf(record: SealedCapsule): Promise<Place> {
    const own = { traceId: await this.#traceOf(record), spanId: spanIdOf(record.id) };
    const parent = await this.#parentOf(record);
    // A parent that this chain lacks may be in another agent's.
    if (!parent) return { ...own, parentSpanId: record.parent_id ? spanIdOf(record.parent_id) : undefined };
    if ((await this.#traceOf(parent)) !== own.traceId) return own;
    return { ...own, parentSpanId: spanIdOf(((await this.#intentOf(parent)) ?? parent).id) };
  }

  /** That of the nearest session up the line of parents, or else of the first of them. */
  async #traceOf(record: SealedCapsule): Promise<string> {
    let trace: string | undefined;
    for (let at = record; trace === undefined; ) {
      trace = at.context.session_id ? traceIdOf(at.context.session_id) : this.#traces.get(at.id);
      const parent = trace ? undefined : await this.#parentOf(at);
      if (parent) at = parent;
      else trace ??= traceIdOf(at.parent_id ?? at.id);
    }
    if (this.#traces.size >= REMEMBERED_MAX) this.#traces.clear();
    this.#traces.set(record.id, trace);
    return trace;
  }
}

function operationOf(first: SealedCapsule, last: SealedCapsule): Operation | undefined {
  const { type, reasoning, execution, trigger, domain, id } = first;
  if (type === "tool") return toolOperation(execution.tool_calls[0]?.tool || trigger.source || domain, id);
  if (type !== "chat" || !reasoning.model) return undefined;
  const { tokens_in, tokens_out } = last.execution.resources_used;
  const counted = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);
  return modelOperation(reasoning.model, { input: counted(tokens_in), output: counted(tokens_out) });
}
