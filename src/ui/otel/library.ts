// Spans for records that a program appended through `lorica/ledger`. Such records may contain arguments and
// results, which are never exported.
import type { SealedCapsule } from "../../record/capsule/model.js";
import { modelOperation, type Operation, toolOperation } from "./operations.js";
import { nanoseconds } from "./otlp.js";
import {
  capsuleUri,
  errorType,
  provenanceAttributes,
  type RecordLookup,
  recordTimeNs,
  type SpanDraft,
  type SpanPosition,
  secondsBetween,
  spanIdOf,
  traceIdOf,
} from "./span.js";

const CACHED_TRACES_MAX = 10_000;

/** True if `ledger.audit` sealed `record` as the outcome of `intent`. */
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
  /**
   * Caches trace ids by record id. Without it, a long line of parents would be walked again for every record.
   */
  readonly #traces = new Map<string, string>();

  constructor(private readonly chain: RecordLookup) {}

  /** Builds a span from an audited call's outcome, an intent that has no outcome, or a standalone record. */
  async draft(record: SealedCapsule): Promise<SpanDraft> {
    const intent = await this.#findIntent(record);
    const first = intent ?? record;
    const start = recordTimeNs(first);
    const end = intent ? recordTimeNs(record) : start + nanoseconds(record.execution.duration_ms);
    const operation = libraryOperation(first, record);
    const [error, provenance] = [errorType(record), provenanceAttributes(record)];
    const isPending = record.outcome.status === "pending";
    const ran = isPending ? undefined : operation?.measure(secondsBetween(start, end), error, provenance);
    return {
      record,
      position: await this.#spanPosition(first),
      name: operation?.name ?? `${first.type} ${first.trigger.source || first.domain}`,
      isClient: operation?.isClient ?? false,
      start,
      end,
      error,
      attributes: {
        ...operation?.attributes,
        "gen_ai.conversation.id": first.context.session_id,
        "lorica.intent.uri": intent && capsuleUri(this.chain.agent, intent),
        "lorica.domain": first.domain,
        "lorica.authority": first.authority.type,
        "lorica.unfinished": isPending || undefined,
      },
      measurements: error === "refused" ? [["lorica.refusals", 1, provenance]] : (ran ?? []),
    };
  }

  /** Accepts only a parent that is earlier in the chain, so that following parents can never loop. */
  async #findParent(record: SealedCapsule): Promise<SealedCapsule | undefined> {
    const parent = (await this.chain.find(record.parent_id))?.record;
    return parent && parent.sequence < record.sequence ? parent : undefined;
  }

  async #findIntent(record: SealedCapsule): Promise<SealedCapsule | undefined> {
    const parent = await this.#findParent(record);
    return parent && isOutcomeOf(parent, record) ? parent : undefined;
  }

  async #spanPosition(record: SealedCapsule): Promise<SpanPosition> {
    const spanIds = { traceId: await this.#findTraceId(record), spanId: spanIdOf(record.id) };
    const parent = await this.#findParent(record);
    // A parent that is not in this chain may be in another agent's, so still refer to it.
    if (!parent)
      return { ...spanIds, parentSpanId: record.parent_id ? spanIdOf(record.parent_id) : undefined };
    if ((await this.#findTraceId(parent)) !== spanIds.traceId) return spanIds;
    return { ...spanIds, parentSpanId: spanIdOf(((await this.#findIntent(parent)) ?? parent).id) };
  }

  /**
   * Returns the trace id of the nearest session among the record and its ancestors, or else of the root
   * ancestor.
   */
  async #findTraceId(record: SealedCapsule): Promise<string> {
    let trace: string | undefined;
    for (let at = record; trace === undefined; ) {
      trace = at.context.session_id ? traceIdOf(at.context.session_id) : this.#traces.get(at.id);
      const parent = trace ? undefined : await this.#findParent(at);
      if (parent) at = parent;
      else trace ??= traceIdOf(at.parent_id ?? at.id);
    }
    if (this.#traces.size >= CACHED_TRACES_MAX) this.#traces.clear();
    this.#traces.set(record.id, trace);
    return trace;
  }
}

function libraryOperation(first: SealedCapsule, last: SealedCapsule): Operation | undefined {
  const { type, reasoning, execution, trigger, domain, id } = first;
  if (type === "tool") return toolOperation(execution.tool_calls[0]?.tool || trigger.source || domain, id);
  if (type !== "chat" || !reasoning.model) return undefined;
  const { tokens_in, tokens_out } = last.execution.resources_used;
  const counted = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);
  return modelOperation(reasoning.model, { input: counted(tokens_in), output: counted(tokens_out) });
}
