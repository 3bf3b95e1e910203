import type { SealedCapsule } from "../capsule/index.js";
import { parseExact, stringifyExact } from "../exact-json.js";
import { actOf, callName, type GateEntry, gateEntryOf, TOOLS_DOMAIN, wasWithheld } from "../gate/index.js";
import type { KeptText } from "../ledger/index.js";
import { levelName } from "../levels.js";
import { RULES_DOMAIN } from "../rules/index.js";
import { duration, remedyForCall, shortId } from "../story/index.js";
import { CONTAINMENT_DOMAIN, entryOf, REPORT_DOMAIN, TASK_DOMAIN } from "../warden/index.js";
import { grouped } from "../words.js";

const TEXT_CHARACTERS_MAX = 160;

export type Line = readonly [verb: string, text: string];

/** How a story tells a record of the gate, of containment or of an operator. Nothing, if it is none of these. */
export function linesOf(
  record: SealedCapsule,
  kept: KeptText | undefined,
  verbose: boolean,
): Line[] | undefined {
  const { domain, outcome, authority } = record;
  const [call, entry] = [gateEntryOf(record), entryOf(record)];
  if (call) return callLines(record, call, kept, verbose);
  if (actOf(record)) return [["operator", `${authority.approver}: ${outcome.summary}`]];
  if (domain === CONTAINMENT_DOMAIN || domain === REPORT_DOMAIN)
    return outcome.status === "blocked" ? [["FINDING", outcome.summary]] : [];
  if (domain === TOOLS_DOMAIN)
    return outcome.status === "blocked"
      ? [["HELD", outcome.summary]]
      : verbose
        ? [["tool", outcome.summary]]
        : [];
  if (domain === RULES_DOMAIN) return [["learned", outcome.summary]];
  if (domain === TASK_DOMAIN) return [["task", outcome.summary.replace(/^task /, "")]];
  if (entry?.kind === "level") return [["LEVEL", `${levelName(entry.level)} (${entry.cause})`]];
  return entry?.kind === "plea" ? [["pleaded", entry.text]] : undefined;
}

/** What would let a refused call pass. */
export function remedyLineOf(record: SealedCapsule): string | undefined {
  const remedy = remedyForCall(record);
  return remedy?.yaml ? `${remedy.advice} ${remedy.yaml.replace(/\n +(.*)/, " { $1 }")}` : remedy?.advice;
}

function callLines(
  record: SealedCapsule,
  call: GateEntry,
  kept: KeptText | undefined,
  verbose: boolean,
): Line[] {
  const { outcome, execution, reasoning } = record;
  const id = `[${shortId(call.call)}]`;
  const cut = (text: string): string =>
    verbose || text.length <= TEXT_CHARACTERS_MAX ? text : `${text.slice(0, TEXT_CHARACTERS_MAX)}…`;
  const isModel = call.model !== undefined;

  if (call.kind === "outcome") {
    const { usage } = call;
    const tokens =
      usage &&
      `${usage.estimated ? "about " : ""}${grouped(usage.input)} tokens in, ${grouped(usage.output)} out, `;
    const result =
      call.text && (verbose || outcome.status !== "success")
        ? `: ${cut(kept ? (kept.text ?? "(too large to keep)") : "(erased)")}`
        : "";
    if (wasWithheld(outcome.summary))
      return [["WITHHELD", `${id} ${call.tool}: ${outcome.summary}${result}`]];
    if (outcome.status === "success" && !isModel && !verbose) return [];
    const text = `${id} ${call.model ?? call.tool}: ${tokens ?? ""}${outcome.summary} after ${duration(execution.duration_ms)}${result}`;
    return [[outcome.status === "success" ? (isModel ? "model" : "done") : "failed", text]];
  }

  const isFirst = call.call === record.id;
  if (isModel && call.kind === "intent")
    return verbose ? [["prompt", `${id} ${kept?.text ?? `not kept; its salted hash is ${call.text}`}`]] : [];
  const { arguments: args, effects } = parseExact((!isModel && kept?.text) || "{}");
  const shown =
    isFirst && !call.target && !isModel
      ? ` ${cut(stringifyExact(args) ?? "(erased)")}${effects && (verbose || !call.host) ? `, declaring ${cut(JSON.stringify(effects))}` : ""}`
      : "";
  const verb =
    call.kind === "held"
      ? "held"
      : call.kind === "refusal"
        ? "REFUSED"
        : call.source === "claim"
          ? "proposed"
          : "called";
  const why =
    call.kind === "intent" && isFirst && !verbose && !record.authority.approver
      ? ""
      : ` (${outcome.summary}; ${call.rule})`;
  const said: Line[] = isFirst && reasoning.reasoning ? [["", `it said: ${cut(reasoning.reasoning)}`]] : [];
  return [[verb, `${id} ${callName(call)}${shown}${why}`], ...said];
}
