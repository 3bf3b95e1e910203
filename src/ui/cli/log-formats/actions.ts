// Splits records into the actions that CSV and OCSF have a line for.

import { hostAndPort } from "../../../base/urls.js";
import { shellWord } from "../../../base/words.js";
import type { RunEvent } from "../../../record/activity.js";
import { CALL_KINDS, callName } from "../../../record/calls.js";
import { type Decoded, type DecodedAs, isKind } from "../../../record/decode.js";
import { describe, findingText } from "../../../record/describe/describe.js";
import { commandLine } from "../../../record/describe/phrases.js";
import type { KindIn } from "../../../record/events.js";
import { BOOKKEEPING, levelName } from "../../../record/events.js";

/** One thing that was done or tried. A record of events, changes or quarantines holds many. */
export interface Action {
  readonly sequence: number;
  /** Its position in the record. */
  readonly part: number;
  readonly hash: string;
  /** In milliseconds since 1970, or NaN. */
  readonly time: number;
  readonly run: string;
  readonly source: string;
  readonly confined: boolean;
  readonly kind: "run" | "event" | "change" | "quarantine" | "call" | "finding" | "level" | "act" | "record";
  readonly action: string;
  readonly target: string;
  readonly times: number;
  readonly status: string;
  readonly summary: string;
  readonly rule: string;
  readonly approver: string;
  /** What the agent gave as its reason. */
  readonly reason: string;
  readonly call: string;
  readonly policy: string;
  /** For an event, all that was observed. */
  readonly observed?: RunEvent;
  readonly level?: number;
  readonly exitCode?: number;
}

type Particulars = Pick<Action, "kind" | "action" | "target"> & Partial<Action>;

/** Takes records in the chain's order, since an event's time counts from its run's opening. */
export class ActionReader {
  readonly #openedAt = new Map<string, number>();

  actionsOf(event: Decoded): Action[] {
    const { record, source, confined, timeMs: time, run = "", policy = "" } = event;
    const { sequence, hash, outcome, authority, reasoning } = record;
    const shared = {
      sequence,
      hash,
      time,
      run,
      source,
      confined,
      times: 1,
      status: outcome.status,
      summary: outcome.summary,
      rule: "",
      // `verify` checks a call's approver. Another program's record is shown as that program wrote it.
      approver: ((event.kind === "foreign" || isKind(event, CALL_KINDS)) && authority.approver) || "",
      reason: reasoning.reasoning,
      call: "",
      policy,
    };
    if (event.kind === "run/open" && !this.#openedAt.has(run)) this.#openedAt.set(run, time);
    const parts = partsOf(event, this.#openedAt.get(run));
    const all = parts.length > 0 ? parts : [anyRecord(event)];
    return all.map((particulars, part) => ({ ...shared, part, ...particulars }));
  }
}

function partsOf(event: Decoded, openedAt: number | undefined): Particulars[] {
  if (event.act) {
    const { act, call, who } = event.act.statement;
    return [{ kind: "act", action: act, target: "", call: call ?? "", approver: who }];
  }
  if (event.kind === "foreign" || isKind(event, BOOKKEEPING)) return [anyRecord(event)];
  switch (event.kind) {
    case "run/open":
      return [{ kind: "run", action: "open", target: commandLine(event) }];
    case "run/activity":
      return event.events.map((each) => ofObservation(each, openedAt));
    case "run/level":
      return [{ kind: "level", action: "enforced", target: levelName(event.level), level: event.level }];
    case "run/plea":
      return [{ kind: "run", action: "plea", target: "", reason: event.freeText?.plea ?? "" }];
    case "run/changes":
      return event.changes.map(({ how, path }) => ({
        kind: "change",
        action: how,
        target: path,
        summary: "",
      }));
    case "run/quarantine":
      return event.quarantined.map(({ path, reason, movedTo, error = "" }) => ({
        kind: "quarantine",
        action: movedTo ? "moved" : "left",
        target: path,
        summary: movedTo ? `kept as ${movedTo}` : error,
        rule: reason,
      }));
    case "run/close":
      return [{ kind: "run", action: "close", target: "", exitCode: event.code }];
    case "gate/held":
    case "gate/intent":
    case "gate/refusal":
      return [{ ...ofCall(event), rule: event.rule, reason: event.freeText?.reason ?? "" }];
    case "gate/outcome":
      return [ofCall(event)];
    case "containment":
    case "containment.report": {
      const { level } = event.standing;
      const action = event.finding?.kind ?? "set";
      const kind = event.finding ? "finding" : "level";
      return [{ kind, action, target: levelName(level), level, summary: findingText(event) }];
    }
    case "newer":
    case "malformed":
      return [
        { kind: "record", action: event.kind, target: event.record.domain, summary: describe(event).text },
      ];
  }
}

function anyRecord({ record }: Decoded): Particulars {
  return { kind: "record", action: record.type, target: record.trigger.request };
}

function ofCall(event: DecodedAs<KindIn<"gate">>): Particulars {
  return {
    kind: "call",
    action: event.kind.slice("gate/".length),
    target: callName(event),
    call: event.call,
  };
}

function ofObservation(observed: RunEvent, openedAt: number | undefined): Particulars {
  const { op, at, refused, error, times = 1 } = observed;
  const isProxys = "host" in observed;
  const failed = error || (isProxys && (observed.status ?? 0) >= 400);
  // The proxy knows how it went. The kernel's events are noted before they take effect.
  const unrefused = failed ? "failure" : isProxys ? "success" : "attempted";
  const { target, summary } = wordsOf(observed);
  return {
    kind: "event",
    action: op,
    ...(openedAt !== undefined && { time: new Date(openedAt + at).getTime() }),
    target,
    summary: error || summary,
    times,
    status: refused ? "blocked" : unrefused,
    rule: refused ?? "",
    observed,
  };
}

function wordsOf(observed: RunEvent): Pick<Action, "target" | "summary"> {
  if ("host" in observed) {
    const { op, host, port, request = "", status = "", sent = "", received = "", address = "" } = observed;
    const target = hostAndPort(host, port);
    if (op === "request") return { target, summary: `${request} ${status}`.trim() };
    return { target, summary: op === "traffic" ? `${sent} bytes out, ${received} in` : address };
  }
  switch (observed.op) {
    case "exec":
      return { target: observed.path, summary: observed.argv?.map(shellWord).join(" ") ?? "" };
    case "move":
      return { target: observed.path, summary: `to ${observed.to}` };
    case "stall":
      return { target: "", summary: `${observed.ms} ms` };
    case "call":
      return { target: observed.name, summary: "" };
    default:
      return { target: observed.path, summary: "" };
  }
}
