import type { VerdictKind } from "../../record/calls.js";
import { type Decoded, type DecodedAs, isKind } from "../../record/decode.js";
import type { KindIn } from "../../record/events.js";
import type { Measurement } from "./metrics.js";
import { modelOperation, toolOperation } from "./operations.js";
import { nanoseconds } from "./otlp.js";
import {
  type Chain,
  errorOf,
  placeInRun,
  type Sketch,
  secondsBetween,
  timeOf,
  uriOf,
  witnessOf,
} from "./span.js";

/** A call through the gate, from the last of its records. Any of the earlier ones may be missing. */
export async function callSketch(chain: Chain, entry: DecodedAs<KindIn<"gate">>): Promise<Sketch> {
  const { kind, call, tool, model, target, record } = entry;
  const verdict = kind === "gate/outcome" ? await earlier(chain, entry, "gate/intent") : entry;
  const held = kind === "gate/held" ? entry : verdict && (await earlier(chain, verdict, "gate/held"));
  const { rule, level } = verdict ?? {};
  const end = timeOf(record);
  const began = verdict ? timeOf(verdict.record) : end - nanoseconds(record.execution.duration_ms);
  const operation =
    model === undefined
      ? toolOperation(tool, entry.hostCall ?? call)
      : modelOperation(model, kind === "gate/outcome" ? entry.usage : undefined, target);
  const [error, witness] = [errorOf(record), witnessOf(record)];
  const refusal: Measurement = [
    "lorica.refusals",
    1,
    { "gen_ai.tool.name": tool, "lorica.rule": rule, ...witness },
  ];
  const ran = kind === "gate/outcome" ? operation.measure(secondsBetween(began, end), error, witness) : [];
  return {
    record,
    place: placeInRun(record, call),
    name: operation.name,
    isClient: operation.isClient,
    start: held ? timeOf(held.record) : began,
    end,
    error,
    attributes: {
      ...operation.attributes,
      "lorica.intent.uri":
        kind === "gate/outcome" ? verdict && uriOf(chain.agent, verdict.record) : undefined,
      "lorica.rule": rule,
      "lorica.level": level,
      "lorica.authority": verdict?.record.authority.type,
      "lorica.held_ms":
        held && kind !== "gate/held"
          ? Math.round(secondsBetween(timeOf(held.record), began) * 1000)
          : undefined,
      "lorica.host": entry.host,
      "lorica.target": target,
      "lorica.unfinished":
        kind === "gate/held" || kind === "gate/intent" || record.outcome.status === "unknown" || undefined,
    },
    measurements: kind === "gate/refusal" ? [refusal] : ran,
  };
}

async function earlier(
  chain: Chain,
  { record: { parent_id }, run }: Decoded,
  kind: VerdictKind,
): Promise<DecodedAs<VerdictKind> | undefined> {
  const parent = parent_id === run ? undefined : await chain.find(parent_id);
  return parent && isKind(parent, kind) ? parent : undefined;
}
