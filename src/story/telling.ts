import type { SealedCapsule } from "../capsule/index.js";
import { levelName } from "../levels.js";
import { shellWord } from "../shell.js";
import type { RunEntry } from "../warden/index.js";
import { count, grouped } from "../words.js";
import { type Own, ownOf } from "./own.js";
import { ending, failedAttempt, quarantined, shortPath, some } from "./phrases.js";

const TEXT_CHARACTERS_MAX = 400;
const EVENTS_NAMED = 4;

/** One record in a few words. The text is an agent's in part, so show it only as text. */
export interface Telling {
  /** Whose word it is: the agent's, the warden's own, or an operator's. */
  readonly voice: "claim" | "seen" | "operator";
  readonly tone: "plain" | "refused" | "held" | "level" | "failed";
  readonly verb: string;
  readonly text: string;
}

type Words = Pick<Telling, "verb" | "text"> & Partial<Pick<Telling, "tone" | "voice">>;

/** It never throws: whoever holds a chain's key can seal a record of any shape. */
export function tellRecord(record: SealedCapsule, workspace = ""): Telling {
  try {
    const own = ownOf(record);
    const { status } = record.outcome;
    const tone = status === "blocked" ? "refused" : status === "failure" ? "failed" : "plain";
    const voice =
      own.source === "operator"
        ? "operator"
        : ["kernel", "proxy", "gateway"].includes(own.source)
          ? "seen"
          : "claim";
    const words = wordsOf(record, own, workspace);
    const text = String(words.text);
    const cut =
      text.length > TEXT_CHARACTERS_MAX ? `${text.slice(0, TEXT_CHARACTERS_MAX).toWellFormed()}…` : text;
    return { voice, tone, ...words, verb: String(words.verb).slice(0, 20), text: cut };
  } catch {
    return { voice: "claim", tone: "failed", verb: "odd", text: "this record lacks the usual parts" };
  }
}

function wordsOf(record: SealedCapsule, { run, call, level, act }: Own, workspace: string): Words {
  const { trigger, outcome } = record;
  if (act) return { verb: act.act, text: `${act.who}: ${outcome.summary}` };
  if (run) return wordsOfRun(record, run, workspace);
  if (level) return { tone: "level", verb: level.finding ? "finding" : "level", text: outcome.summary };
  if (!call)
    return { verb: record.type, text: [trigger.request, outcome.summary].filter(Boolean).join(": ") };

  const name = trigger.request;
  // A verdict is the warden's, whoever named the call.
  if (call.kind === "held")
    return { voice: "seen", tone: "held", verb: "held", text: `${name} (${call.rule})` };
  if (call.kind === "refusal")
    return { voice: "seen", verb: "refused", text: `${name}: ${outcome.summary} (${call.rule})` };
  if (call.kind !== "outcome") {
    const approval = record.authority.approver ? `, approved by ${record.authority.approver}` : "";
    const reason = record.reasoning.reasoning && `: “${record.reasoning.reasoning}”`;
    return { verb: call.source === "claim" ? "proposed" : "called", text: name + approval + reason };
  }
  const tokens = call.usage
    ? `, ${grouped(call.usage.input)} tokens in and ${grouped(call.usage.output)} out`
    : "";
  return {
    verb: outcome.status === "success" ? "done" : "failed",
    text: `${name}: ${outcome.summary}${tokens}`,
  };
}

function wordsOfRun(record: SealedCapsule, entry: RunEntry, workspace: string): Words {
  switch (entry.kind) {
    case "open":
      return {
        verb: "started",
        text: entry.command.map(shellWord).join(" ") + (entry.sandbox ? "" : " (with no sandbox)"),
      };
    case "close":
      return { verb: "ended", text: ending(entry, record.execution.duration_ms) };
    case "level":
      return { tone: "level", verb: "level", text: `${levelName(entry.level)} (${entry.cause})` };
    case "plea":
      return { verb: "pleaded", text: entry.text };
    case "quarantine":
      return {
        verb: "quarantined",
        text: some(entry.quarantined.map((item) => quarantined(item, workspace))),
      };
    case "changes": {
      const names = entry.changes.slice(0, EVENTS_NAMED).map(({ path }) => shortPath(path, workspace));
      return {
        verb: "changed",
        text: `${count(entry.changes.length, "file")}: ${some(names, entry.changes.length)}`,
      };
    }
    default: {
      const first = entry.events.slice(0, EVENTS_NAMED);
      const named = first.map(
        (event) => failedAttempt(event, workspace) + (event.refused ? ` (${event.refused})` : ""),
      );
      return { verb: first[0]?.refused ? "refused" : "saw", text: some(named, entry.events.length) };
    }
  }
}
