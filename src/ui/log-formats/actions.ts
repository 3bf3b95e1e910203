// Splits records into actions. The CSV and OCSF formats have one line for each action.

import { shellWord } from "../../base/display.js";
import { hostAndPort } from "../../base/urls.js";
import type { RunEvent } from "../../record/activity.js";
import { CALL_KINDS, callName } from "../../record/calls.js";
import { type Decoded, type DecodedAs, isKind } from "../../record/decode.js";
import { describe, findingText } from "../../record/describe/describe.js";
import { isInDraft, type RunDraft } from "../../record/describe/drafts.js";
import { commandLine } from "../../record/describe/phrases.js";
import type { KindIn } from "../../record/events.js";
import { BOOKKEEPING, levelName } from "../../record/events.js";

/**
 * One thing that was done or attempted. A single record can hold many events, changes or quarantined files.
 */
export interface LogAction {
  readonly sequence: number;
  /** The action's index within its record. */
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
  /** The reason that the agent stated. */
  readonly reason: string;
  readonly call: string;
  readonly policy: string;
  /** The id of the draft that the action happened in. It is empty for anything outside a draft. */
  readonly draft: string;
  /** The full observation, if `kind` is `event`. */
  readonly observed?: RunEvent;
  readonly level?: number;
  readonly exitCode?: number;
}

type ActionDetails = Pick<LogAction, "kind" | "action" | "target"> & Partial<LogAction>;

/** Must be given records in chain order, because an event's time is relative to the opening of its run. */
export class ActionReader {
  readonly #openedAt = new Map<string, number>();
  readonly #drafts = new Map<string, RunDraft>();

  actionsOf(event: Decoded): LogAction[] {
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
      // Only a call's approver is shown, since `verify` checks it. Other programs' records are shown as
      // written.
      approver: ((event.kind === "foreign" || isKind(event, CALL_KINDS)) && authority.approver) || "",
      reason: reasoning.reasoning,
      call: "",
      policy,
    };
    if (event.kind === "run/open" && !this.#openedAt.has(run)) {
      this.#openedAt.set(run, time);
      if (event.draft) this.#drafts.set(run, event.draft);
    }
    const draft = this.#drafts.get(run);
    const parts = splitRecord(event, this.#openedAt.get(run));
    const all = parts.length > 0 ? parts : [genericAction(event)];
    return all.map((details, part) => ({
      ...shared,
      part,
      ...details,
      draft: draft && isDrafted(event, details, draft) ? draft.id : "",
    }));
  }
}

/** True for the start and end of a run on a draft, and for what it did to the draft's files and commits. */
function isDrafted(event: Decoded, { kind, target, observed }: ActionDetails, draft: RunDraft): boolean {
  if (event.kind === "run/commits") return isInDraft(event.workTree, draft);
  if (isKind(event, ["run/open", "run/close"])) return true;
  return (kind === "change" || (observed !== undefined && "path" in observed)) && isInDraft(target, draft);
}

function splitRecord(event: Decoded, openedAt: number | undefined): ActionDetails[] {
  if (event.act) {
    const { act, call, who } = event.act.statement;
    return [{ kind: "act", action: act, target: "", call: call ?? "", approver: who }];
  }
  if (event.kind === "foreign" || isKind(event, BOOKKEEPING)) return [genericAction(event)];
  switch (event.kind) {
    case "run/open":
      return [{ kind: "run", action: "open", target: commandLine(event) }];
    case "run/activity":
      return event.events.map((each) => observedAction(each, openedAt));
    case "run/level":
      return [{ kind: "level", action: "enforced", target: levelName(event.level), level: event.level }];
    case "run/plea":
      return [{ kind: "run", action: "plea", target: "", reason: event.freeText?.plea ?? "" }];
    case "run/account":
      return [
        {
          kind: "run",
          action: "account",
          target: event.tool,
          call: event.call,
          reason: event.freeText?.reason ?? "",
        },
      ];
    case "run/message":
      return [{ kind: "run", action: event.role === "user" ? "prompt" : "answer", target: "" }];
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
    case "run/commits":
      return [genericAction(event)];
    case "run/close":
      return [{ kind: "run", action: "close", target: "", exitCode: event.code }];
    case "gate/held":
    case "gate/intent":
    case "gate/refusal":
      return [{ ...callAction(event), rule: event.rule, reason: event.freeText?.reason ?? "" }];
    case "gate/outcome":
      return [callAction(event)];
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

function genericAction({ record }: Decoded): ActionDetails {
  return { kind: "record", action: record.type, target: record.trigger.request };
}

function callAction(event: DecodedAs<KindIn<"gate">>): ActionDetails {
  return {
    kind: "call",
    action: event.kind.slice("gate/".length),
    target: callName(event),
    call: event.call,
  };
}

function observedAction(observed: RunEvent, openedAt: number | undefined): ActionDetails {
  const { op, at, refused, error, times = 1 } = observed;
  const isFromProxy = "host" in observed;
  const failed = error || (isFromProxy && (observed.status ?? 0) >= 400);
  // The proxy sees the outcome. Kernel events are recorded before they take effect, so theirs is unknown.
  const statusIfAllowed = failed ? "failure" : isFromProxy ? "success" : "attempted";
  const { target, summary } = describeObservation(observed);
  return {
    kind: "event",
    action: op,
    ...(openedAt !== undefined && { time: new Date(openedAt + at).getTime() }),
    target,
    summary: error || summary,
    times,
    status: refused ? "blocked" : statusIfAllowed,
    rule: refused ?? "",
    observed,
  };
}

function describeObservation(observed: RunEvent): Pick<LogAction, "target" | "summary"> {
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
