// Whoever holds a chain's key can seal a record of any shape, so nothing here trusts a field's type.
import type { SealedCapsule } from "../../capsule/index.js";
import { LEVEL_NAMES, levelName } from "../../levels.js";
import { hostAndPort } from "../../places.js";
import { shellWord } from "../../shell.js";
import { ownOf } from "../../story/index.js";

export type Fields = Readonly<Record<string, unknown>>;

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
  /** What the record holds of this action, unchecked. */
  readonly fields: Fields;
}

type Particulars = Pick<Action, "kind" | "action" | "target" | "fields"> & Partial<Action>;

export function asText(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : (JSON.stringify(value) ?? "");
}

export function asCount(value: unknown): number | undefined {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? value : undefined;
}

function asFields(value: unknown): Fields {
  return typeof value === "object" && value !== null ? (value as Fields) : {};
}

/** Takes records in the chain's order, since an event's time counts from its run's opening. */
export class ActionReader {
  readonly #openedAt = new Map<string, number>();

  actionsOf(record: SealedCapsule): Action[] {
    const { source, confined, policy = "" } = ownOf(record);
    const time = Date.parse(asText(record.trigger?.timestamp));
    const run = asText(record.context?.session_id);
    const shared = {
      sequence: record.sequence,
      hash: asText(record.hash),
      time,
      run,
      source,
      confined,
      times: 1,
      status: asText(record.outcome?.status),
      summary: asText(record.outcome?.summary),
      rule: "",
      approver: asText(record.authority?.approver),
      reason: asText(record.reasoning?.reasoning),
      call: "",
      policy,
    };
    const parts = partsOf(record, this.#openedAt.get(run));
    const all = parts.length > 0 ? parts : [wholeOf(record)];
    if (all[0]?.kind === "run" && all[0].action === "open" && !this.#openedAt.has(run))
      this.#openedAt.set(run, time);
    return all.map((particulars, part) => ({ ...shared, part, ...particulars }));
  }
}

function partsOf(record: SealedCapsule, openedAt: number | undefined): Particulars[] {
  const entry = asFields(ownOf(record).run);
  const each = (list: unknown): Fields[] => (Array.isArray(list) ? list.map(asFields) : []);
  switch (entry.kind) {
    case "activity":
      return each(entry.events).map((event) => ofEvent(event, openedAt));
    case "changes":
      return each(entry.changes).map((fields) => ({
        kind: "change",
        action: asText(fields.how),
        target: asText(fields.path),
        summary: "",
        fields,
      }));
    case "quarantine":
      return each(entry.quarantined).map((fields) => ({
        kind: "quarantine",
        action: fields.movedTo ? "moved" : "left",
        target: asText(fields.path),
        summary: fields.movedTo ? `kept as ${asText(fields.movedTo)}` : asText(fields.error),
        rule: asText(fields.reason),
        fields,
      }));
    default:
      return [];
  }
}

function ofEvent(event: Fields, openedAt: number | undefined): Particulars {
  const { at, refused, error } = event;
  const answer = asCount(event.status);
  const failed = error || (answer ?? 0) >= 400;
  // The proxy knows how it went. The kernel's events are noted before they take effect.
  const unrefused = failed ? "failure" : "host" in event ? "success" : "attempted";
  return {
    kind: "event",
    action: asText(event.op),
    ...(openedAt !== undefined && typeof at === "number" && { time: new Date(openedAt + at).getTime() }),
    ...wordsOf(event),
    ...(error ? { summary: asText(error) } : {}),
    times: asCount(event.times) ?? 1,
    status: refused ? "blocked" : unrefused,
    rule: asText(refused),
    fields: event,
  };
}

function wordsOf(event: Fields): Pick<Action, "target" | "summary"> {
  const target =
    "host" in event ? hostAndPort(asText(event.host), asCount(event.port)) : asText(event.path ?? event.name);
  switch (event.op) {
    case "exec":
      return { target, summary: commandLine(event.argv) };
    case "move":
      return { target, summary: `to ${asText(event.to)}` };
    case "request":
      return { target, summary: `${asText(event.request)} ${asText(event.status)}`.trim() };
    case "traffic":
      return { target, summary: `${asText(event.sent)} bytes out, ${asText(event.received)} in` };
    case "stall":
      return { target, summary: `${asText(event.ms)} ms` };
    default:
      return { target, summary: asText(event.address) };
  }
}

function wholeOf(record: SealedCapsule): Particulars {
  const { act, call, level, run } = ownOf(record);
  const request = asText(record.trigger?.request);
  if (act) {
    const fields = asFields(act);
    return { kind: "act", action: asText(fields.act), target: "", call: asText(fields.call), fields };
  }
  if (call) {
    const fields = asFields(call);
    const [action, rule] = [asText(fields.kind), asText(fields.rule)];
    return { kind: "call", action, target: request, rule, call: asText(fields.call), fields };
  }
  if (level) {
    const fields = asFields(level.standing);
    const target = nameOfLevel(fields.level);
    return level.finding
      ? { kind: "finding", action: asText(level.finding.kind), target, fields }
      : { kind: "level", action: "set", target, fields };
  }
  const fields = asFields(run);
  switch (fields.kind) {
    case "open":
      return { kind: "run", action: "open", target: commandLine(fields.command), fields };
    case "close":
      return { kind: "run", action: "close", target: "", fields };
    case "plea":
      return { kind: "run", action: "plea", target: "", reason: asText(fields.text), fields };
    case "level":
      return { kind: "level", action: "enforced", target: nameOfLevel(fields.level), fields };
    default:
      return { kind: "record", action: asText(record.type), target: request, fields };
  }
}

function nameOfLevel(level: unknown): string {
  return typeof level === "number" && LEVEL_NAMES[level] ? levelName(level) : asText(level);
}

function commandLine(words: unknown): string {
  return Array.isArray(words) ? words.map((word) => shellWord(asText(word))).join(" ") : asText(words);
}
