// Formats the `lorica log` lines for gated calls, operator actions and other records that stand on their own.

import { parseExact, stringifyExact } from "../../../base/exact-json.js";
import type { KeptText } from "../../../ledger/side-store.js";
import { callName, type VerdictKind } from "../../../record/calls.js";
import type { Decoded, DecodedAs } from "../../../record/decode.js";
import { describeUsage } from "../../../record/describe/cost.js";
import { describe, outcomeVerb } from "../../../record/describe/describe.js";
import type { RunDraft } from "../../../record/describe/drafts.js";
import { formatRunDuration, shortId } from "../../../record/describe/phrases.js";
import { remedyForCall } from "../../../record/describe/remedies.js";
import { levelName } from "../../../record/events.js";

const TEXT_CHARACTERS_MAX = 160;

export type LogLine = readonly [verb: string, text: string];

/**
 * Returns the lines for a record that can fall between two events of an activity batch, and so must be merged
 * with those events by time. Returns undefined for the other kinds, which the caller formats itself.
 */
export function recordLines(
  event: Decoded,
  kept: KeptText | undefined,
  verbose: boolean,
  draft?: RunDraft,
): LogLine[] | undefined {
  const { summary } = event.record.outcome;
  if (event.act) return [["operator", `${event.act.statement.who}: ${summary}`]];
  switch (event.kind) {
    case "gate/held":
    case "gate/intent":
    case "gate/refusal":
      return verdictLines(event, kept, verbose);
    case "gate/outcome":
      return outcomeLines(event, kept, verbose);
    case "containment":
    case "containment.report":
      return event.finding ? [["FINDING", describe(event).text]] : [];
    case "tools/changed":
      return [["HELD", summary]];
    case "tools/first":
    case "tools/accepted":
    case "tools/restored":
      return verbose ? [["tool", summary]] : [];
    case "rules":
      return [["learned", summary]];
    case "task/begin":
      return [["task", event.task === event.record.id ? "begun" : "resumed"]];
    case "task/end":
      return [["task", event.status]];
    case "task/fund":
    case "task/study":
      return [["task", summary]];
    case "run/level":
      return [["LEVEL", `${levelName(event.level)} (${event.cause})`]];
    case "run/plea":
      return [["pleaded", event.freeText?.plea ?? "(erased)"]];
    case "run/account":
      if (verbose) return [["reported", `[${shortId(event.call)}] ${kept?.text ?? whyMissing(kept)}`]];
      return event.freeText?.reason ? [["", `it said: ${cut(event.freeText.reason, verbose)}`]] : [];
    case "run/message": {
      const { verb, text } = describe(event);
      return [[verb, cut(text, verbose)]];
    }
    case "run/commits":
      return [["committed", describe(event, "", draft).text]];
    case "newer":
    case "malformed":
      return [["UNREAD", describe(event).text]];
    case "run/open":
    case "run/activity":
    case "run/changes":
    case "run/quarantine":
    case "run/close":
    case "memory":
    case "memory.erasure":
    case "core":
    case "card":
    case "society":
    case "keys":
    case "operator":
    case "foreign":
      return undefined;
  }
}

/** One line that says which setting would allow a refused call. */
export function describeRemedyLine(event: Decoded): string | undefined {
  const remedy = remedyForCall(event);
  return remedy?.yaml ? `${remedy.advice} ${remedy.yaml.replace(/\n +(.*)/, " { $1 }")}` : remedy?.advice;
}

function outcomeLines(
  call: DecodedAs<"gate/outcome">,
  kept: KeptText | undefined,
  verbose: boolean,
): LogLine[] {
  const { usage, model, record } = call;
  const { status, summary } = record.outcome;
  const id = `[${shortId(call.call)}]`;
  const result =
    call.text && (verbose || status !== "success") ? `: ${cut(kept?.text ?? whyMissing(kept), verbose)}` : "";
  if (call.withheld) return [["WITHHELD", `${id} ${call.tool}: ${summary}${result}`]];
  if (status === "success" && model === undefined && !call.unreported && !verbose) return [];
  const tokens = usage ? `${describeUsage(usage)}, ` : "";
  const text = `${id} ${model ?? call.tool}: ${tokens}${summary} after ${formatRunDuration(record.execution.duration_ms)}${result}`;
  return [[status === "success" && model !== undefined ? "model" : outcomeVerb(status), text]];
}

function verdictLines(call: DecodedAs<VerdictKind>, kept: KeptText | undefined, verbose: boolean): LogLine[] {
  const { record } = call;
  const id = `[${shortId(call.call)}]`;
  const isModel = call.model !== undefined;
  const isFirst = call.call === record.id;
  if (isModel && call.kind === "gate/intent")
    return verbose ? [["prompt", `${id} ${kept?.text ?? `not kept; its salted hash is ${call.text}`}`]] : [];
  const { arguments: args, effects } = parseExact((!isModel && kept?.text) || "{}");
  const shown =
    isFirst && !call.target && !isModel
      ? ` ${cut(stringifyExact(args) ?? whyMissing(kept), verbose)}${effects && (verbose || !call.host) ? `, declaring ${cut(JSON.stringify(effects), verbose)}` : ""}`
      : "";
  const verb = {
    "gate/held": "held",
    "gate/refusal": "REFUSED",
    "gate/intent": call.source === "claim" ? "proposed" : "called",
  }[call.kind];
  const why =
    call.kind === "gate/intent" && isFirst && !verbose && !record.authority.approver
      ? ""
      : ` (${record.outcome.summary}; ${call.rule})`;
  const reason = isFirst && call.freeText?.reason;
  const said: LogLine[] = reason ? [["", `it said: ${cut(reason, verbose)}`]] : [];
  return [[verb, `${id} ${callName(call)}${shown}${why}`], ...said];
}

/**
 * For a text over its size limits, the side store keeps only the salt. For an erased text it keeps nothing.
 */
function whyMissing(kept: KeptText | undefined): string {
  return kept ? "(too large to keep)" : "(erased)";
}

function cut(text: string, verbose: boolean): string {
  return verbose || text.length <= TEXT_CHARACTERS_MAX ? text : `${text.slice(0, TEXT_CHARACTERS_MAX)}…`;
}
