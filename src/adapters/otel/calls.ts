import type { SealedCapsule } from "../../capsule/index.js";
import { type GateEntry, gateEntryOf } from "../../gate/index.js";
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
export async function callSketch(chain: Chain, record: SealedCapsule, entry: GateEntry): Promise<Sketch> {
  const { kind, call, tool, model, target } = entry;
  const verdict = kind === "outcome" ? await earlier(chain, record, "intent") : record;
  const held = kind === "held" ? record : verdict && (await earlier(chain, verdict, "held"));
  const { rule, level } = ((verdict && gateEntryOf(verdict)) ?? {}) as { rule?: string; level?: number };
  const end = timeOf(record);
  const began = verdict ? timeOf(verdict) : end - nanoseconds(record.execution.duration_ms);
  const operation =
    model === undefined
      ? toolOperation(tool, entry.hostCall ?? call)
      : modelOperation(model, kind === "outcome" ? entry.usage : undefined, target);
  const [error, witness] = [errorOf(record), witnessOf(record)];
  const refusal: Measurement = [
    "lorica.refusals",
    1,
    { "gen_ai.tool.name": tool, "lorica.rule": rule, ...witness },
  ];
  const ran = kind === "outcome" ? operation.measure(secondsBetween(began, end), error, witness) : [];
  return {
    record,
    place: placeInRun(record, call),
    name: operation.name,
    isClient: operation.isClient,
    start: held ? timeOf(held) : began,
    end,
    error,
    attributes: {
      ...operation.attributes,
      "lorica.intent.uri": kind === "outcome" ? verdict && uriOf(chain.agent, verdict) : undefined,
      "lorica.rule": rule,
      "lorica.level": level,
      "lorica.authority": verdict?.authority.type,
      "lorica.held_ms":
        held && kind !== "held" ? Math.round(secondsBetween(timeOf(held), began) * 1000) : undefined,
      "lorica.host": entry.host,
      "lorica.target": target,
      "lorica.unfinished": kind === "held" || kind === "intent" || undefined,
    },
    measurements: kind === "refusal" ? [refusal] : ran,
  };
}

async function earlier(
  chain: Chain,
  { parent_id, context }: SealedCapsule,
  kind: GateEntry["kind"],
): Promise<SealedCapsule | undefined> {
  const parent = parent_id === context.session_id ? undefined : await chain.find(parent_id);
  return parent && gateEntryOf(parent)?.kind === kind ? parent : undefined;
}
