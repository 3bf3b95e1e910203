// Summarizes any record as one line, for `lorica log`, the console and reports.

import { count, shellWord } from "../../base/display.js";
import { callName } from "../calls.js";
import { type Decoded, type DecodedAs, isKind } from "../decode.js";
import { BOOKKEEPING, levelName } from "../events.js";
import { costClause, describeUsage } from "./cost.js";
import { describeDraftShare, isInDraft, type RunDraft } from "./drafts.js";
import {
  commandLine,
  describeAttemptWithError,
  describeCommits,
  describeQuarantined,
  describeRunEnd,
  listFirstFew,
  shortId,
  shortPath,
} from "./phrases.js";

const TEXT_CHARACTERS_MAX = 400;
const EVENTS_NAMED = 4;

/** A one-line summary of a record. An agent controls parts of `text`, so never render it as markup. */
export interface Description {
  /** Who vouches for it: the agent ("claim"), the warden, which observed it ("seen"), or an operator. */
  readonly voice: "claim" | "seen" | "operator";
  readonly tone: "plain" | "refused" | "held" | "level" | "failed";
  readonly verb: string;
  readonly text: string;
}

type Words = Pick<Description, "verb" | "text"> & Partial<Pick<Description, "tone" | "voice">>;

/** `workspace` and `draft` come from the opening of the record's run, if the caller has that. */
export function describe(event: Decoded, workspace = "", draft?: RunDraft): Description {
  const { act, record } = event;
  const { status, summary } = record.outcome;
  const tone = status === "blocked" ? "refused" : status === "failure" ? "failed" : "plain";
  const words = act
    ? { verb: act.statement.act, text: `${act.statement.who}: ${summary}` }
    : wordsFor(event, workspace, draft);
  const { text } = words;
  const cut =
    text.length > TEXT_CHARACTERS_MAX ? `${text.slice(0, TEXT_CHARACTERS_MAX).toWellFormed()}…` : text;
  return { voice: voiceOf(event), tone, ...words, verb: words.verb.slice(0, 20), text: cut };
}

/**
 * Any writer can name the operator as its source. That is believed only if the record has a signed act, or is
 * of a kind for which Lorica signs none.
 */
function voiceOf({ source, act, kind }: Decoded): Description["voice"] {
  if (source !== "operator") return source === "claim" ? source : "seen";
  return act || kind === "run/open" || kind === "keys" ? source : "claim";
}

/** How a call ended, as a verb. */
export function outcomeVerb(status: string): "done" | "unknown" | "cancelled" | "failed" {
  if (status === "unknown" || status === "cancelled") return status;
  return status === "success" ? "done" : "failed";
}

function wordsFor(event: Decoded, workspace: string, draft: RunDraft): Words {
  const { type, domain, sequence, trigger, authority, execution, outcome } = event.record;
  if (event.kind === "foreign" || isKind(event, BOOKKEEPING))
    return { verb: type, text: [trigger.request, outcome.summary].filter(Boolean).join(": ") };
  switch (event.kind) {
    case "run/open":
      // The draft comes first, because a long command line is cut.
      return {
        verb: "started",
        text: `${event.draft ? `on draft ${shortId(event.draft.id)}: ` : ""}${commandLine(event)}${event.sandbox ? "" : " (with no sandbox)"}`,
      };
    case "run/activity": {
      const first = event.events.slice(0, EVENTS_NAMED);
      const named = first.map(
        (each) => describeAttemptWithError(each, workspace) + (each.refused ? ` (${each.refused})` : ""),
      );
      return { verb: first[0]?.refused ? "refused" : "saw", text: listFirstFew(named, event.events.length) };
    }
    case "run/level":
      return { tone: "level", verb: "level", text: `${levelName(event.level)} (${event.cause})` };
    case "run/plea":
      return { verb: "pleaded", text: event.freeText?.plea ?? "(erased, or not kept here)" };
    case "run/message":
      return {
        verb: event.role === "user" ? "prompted" : "answered",
        text: event.freeText?.message ?? "(erased, or not kept here)",
      };
    case "run/account":
      return {
        verb: "reported",
        text: event.tool + (event.freeText?.reason ? `: “${event.freeText.reason}”` : ""),
      };
    case "run/changes": {
      const names = event.changes.slice(0, EVENTS_NAMED).map(({ path }) => shortPath(path, workspace));
      const total = event.changes.length;
      const where = describeDraftShare(
        event.changes.map(({ path }) => path),
        draft,
      );
      return { verb: "changed", text: `${count(total, "file")}${where}: ${listFirstFew(names, total)}` };
    }
    case "run/quarantine":
      return {
        verb: "quarantined",
        text: listFirstFew(event.quarantined.map((item) => describeQuarantined(item, workspace))),
      };
    case "run/commits":
      return {
        verb: "committed",
        text: `${isInDraft(event.workTree, draft) ? "in the draft: " : ""}${describeCommits(event)}`,
      };
    case "run/close":
      return { verb: "ended", text: describeRunEnd(event, execution.duration_ms) + costClause(event.used) };

    // The warden makes the decision, even if it was the agent that reported the call.
    case "gate/held":
      return { voice: "seen", tone: "held", verb: "held", text: `${callName(event)} (${event.rule})` };
    case "gate/refusal":
      return {
        voice: "seen",
        verb: "refused",
        text: `${callName(event)}: ${outcome.summary} (${event.rule})`,
      };
    case "gate/intent": {
      const approval = authority.approver ? `, approved by ${authority.approver}` : "";
      const reason = event.freeText?.reason ? `: “${event.freeText.reason}”` : "";
      return {
        verb: event.source === "claim" ? "proposed" : "called",
        text: callName(event) + approval + reason,
      };
    }
    case "gate/outcome": {
      const tokens = event.usage ? `, ${describeUsage(event.usage)}` : "";
      return { verb: outcomeVerb(outcome.status), text: `${callName(event)}: ${outcome.summary}${tokens}` };
    }

    case "containment":
    case "containment.report":
      return { tone: "level", verb: event.finding ? "finding" : "level", text: findingText(event) };

    case "newer":
      return {
        tone: "failed",
        verb: "newer",
        text: `record ${sequence} (${domain}) is from a later Lorica; upgrade to read it`,
      };
    case "malformed":
      return {
        tone: "failed",
        verb: "malformed",
        text: `record ${sequence} (${domain}) cannot be read: it has no valid ${event.field}`,
      };
  }
}

/** A containment record's summary, followed by the command line that caused it if that is still stored. */
export function findingText({ record, freeText }: DecodedAs<"containment" | "containment.report">): string {
  return record.outcome.summary + (freeText ? ` (${freeText.command.map(shellWord).join(" ")})` : "");
}
