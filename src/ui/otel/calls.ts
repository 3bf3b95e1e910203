import type { VerdictKind } from "../../record/calls.js";
import { type Decoded, type DecodedAs, isKind } from "../../record/decode.js";
import type { KindIn } from "../../record/events.js";
import type { Measurement } from "./metrics.js";
import { modelOperation, toolOperation } from "./operations.js";
import { nanoseconds } from "./otlp.js";
import {
  capsuleUri,
  errorType,
  positionInRun,
  provenanceAttributes,
  type RecordLookup,
  recordTimeNs,
  type SpanDraft,
  secondsBetween,
} from "./span.js";

/**
 * Builds the span of a gated call from the last of its records. A call has up to three (held, verdict and
 * outcome), and any of the earlier ones may be missing.
 */
export async function draftCallSpan(
  chain: RecordLookup,
  entry: DecodedAs<KindIn<"gate">>,
): Promise<SpanDraft> {
  const { kind, call, tool, model, target, record } = entry;
  const verdict = kind === "gate/outcome" ? await findParentVerdict(chain, entry, "gate/intent") : entry;
  const held =
    kind === "gate/held" ? entry : verdict && (await findParentVerdict(chain, verdict, "gate/held"));
  const { rule, level } = verdict ?? {};
  const end = recordTimeNs(record);
  const began = verdict ? recordTimeNs(verdict.record) : end - nanoseconds(record.execution.duration_ms);
  const operation =
    model === undefined
      ? toolOperation(tool, entry.hostCall ?? call)
      : modelOperation(model, kind === "gate/outcome" ? entry.usage : undefined, target);
  const [error, provenance] = [errorType(record), provenanceAttributes(record)];
  const refusal: Measurement = [
    "lorica.refusals",
    1,
    { "gen_ai.tool.name": tool, "lorica.rule": rule, ...provenance },
  ];
  const ran = kind === "gate/outcome" ? operation.measure(secondsBetween(began, end), error, provenance) : [];
  return {
    record,
    position: positionInRun(record, call),
    name: operation.name,
    isClient: operation.isClient,
    start: held ? recordTimeNs(held.record) : began,
    end,
    error,
    attributes: {
      ...operation.attributes,
      "lorica.intent.uri":
        kind === "gate/outcome" ? verdict && capsuleUri(chain.agent, verdict.record) : undefined,
      "lorica.rule": rule,
      "lorica.level": level,
      "lorica.authority": verdict?.record.authority.type,
      "lorica.held_ms":
        held && kind !== "gate/held"
          ? Math.round(secondsBetween(recordTimeNs(held.record), began) * 1000)
          : undefined,
      "lorica.host": entry.host,
      "lorica.target": target,
      "lorica.unfinished":
        kind === "gate/held" || kind === "gate/intent" || record.outcome.status === "unknown" || undefined,
    },
    measurements: kind === "gate/refusal" ? [refusal] : ran,
  };
}

/** Returns the record's parent, if that is a gate record of the given kind. */
async function findParentVerdict(
  chain: RecordLookup,
  { record: { parent_id }, run }: Decoded,
  kind: VerdictKind,
): Promise<DecodedAs<VerdictKind> | undefined> {
  const parent = parent_id === run ? undefined : await chain.find(parent_id);
  return parent && isKind(parent, kind) ? parent : undefined;
}
