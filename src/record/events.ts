// Every kind of record that Lorica writes. To add a kind, add an entry to EVENTS: the compiler then finds
// the readers that must handle it.
//
// A kind named `run/open` is stored in the domain `lorica.run` with the field `kind: "open"`; one with no
// slash has a domain to itself. Whatever stands under `freeText` never enters the ledger. It goes to the side
// store, the record holds its salted hash as `text`, and a reader gets it back only until it is erased.
import * as z from "zod/mini";
import { ACTIVITY, flag, number, optionalNumber, optionalText, type Shape, text, texts } from "./activity.js";

const LEVEL = z.literal([0, 1, 2, 3, 4, 5]);
/** Milliseconds since 1970, within what a `Date` can hold. */
const TIME = number.check(z.gte(-8e15), z.lte(8e15));
const CLOCK = z.optional(z.object({ boot: text, bootedMs: number }));

const USED = z.object({ calls: number, tokens: number, cost: number });
const USAGE = z.object({
  /** Includes the tokens read from the cache and written to it. */
  input: number,
  output: number,
  cacheRead: number,
  cacheWrite: number,
  /** The upstream did not say, so this is a guess from sizes. */
  estimated: flag,
  cost: optionalNumber,
});

const CHANGE = z.object({ how: z.enum(["added", "modified", "removed"]), path: text });
/** `movedTo` is where it is now, and `error` why it is still in place. */
const QUARANTINED = z.object({ path: text, reason: text, movedTo: optionalText, error: optionalText });

function freeText<Fields extends z.core.$ZodLooseShape>(fields: Fields) {
  return { text: optionalText, freeText: z.optional(z.object(fields)) };
}

/** What all the records of one call have. */
const CALL = {
  /** The id of its first record. */
  call: text,
  tool: text,
  /** The host, or the method and path, for a call that the proxy makes. */
  target: optionalText,
  model: optionalText,
  /** The program whose own tool this is, and that program's id for the call. */
  host: optionalText,
  hostCall: optionalText,
};

/** The kept text is the call's arguments or prompt. The agent's stated reason is a part of it. */
const VERDICT = { ...CALL, ...freeText({ reason: optionalText }), text, rule: text, level: LEVEL };

const FINDING = z.object({
  kind: z.enum([
    "unusual-rate",
    "decoy-read",
    "host-sweep",
    "hammering",
    "undeclared",
    "mass-change",
    "decoy-sent",
    "escape-attempt",
    "escape",
    "tampering",
    "heartbeat",
  ]),
  detail: text,
});

/** All that is remembered of an agent's conduct. */
const STANDING = z.object({
  level: LEVEL,
  cause: text,
  sinceMs: TIME,
  quietSinceMs: TIME,
  /** What an operator ordered. Quiet time does not go below it. */
  floor: LEVEL,
  /** How many findings of each kind count against it. */
  strikes: z.record(text, number),
  /** An L5 that nobody can release. */
  final: z.boolean(),
  clock: CLOCK,
});

/** `command` is the command line that a finding is about. */
const CONTAINMENT = z.object({
  standing: STANDING,
  finding: z.optional(FINDING),
  ...freeText({ command: texts }),
});

/** One definition of an MCP tool: JSON with sorted keys, and its hash before redaction. */
const PIN = z.object({ server: text, tool: text, hash: text, definition: text });

/** Every record of a task holds the agent's account, so the newest gives its state. */
const ACCOUNT = z.object({
  credits: number,
  /** In all its life. */
  spent: z.object({ inference: number, learning: number }),
  tau: number,
});

/** After the last two, the task can be resumed. */
const TASK_STATUS = z.enum(["verified", "unverified", "failed", "stalled", "bankrupt", "interrupted"]);

const TRACK_RECORD = z.object({
  /** The time of the agent's first record. */
  born: z.nullable(text),
  /** Each task counts under its latest status. */
  tasks: z.record(TASK_STATUS, number),
  actions: z.object({ proposed: number, refused: number }),
  credits: z.object({ reward: number, inference: number, learning: number }),
  owner_interventions: number,
  rule_updates: number,
  terminations: number,
});

export const EVENTS = {
  "run/open": z.object({
    /** The first word of the command. */
    program: text,
    ...freeText({ command: texts }),
    workspace: text,
    writable: texts,
    /** What was allowed for reading by name. Set if reads are recorded. */
    readable: z.optional(texts),
    /** The names of the variables that the agent did not get. */
    withheld: texts,
    /** The files that the agent got with placeholders for their secrets. */
    masked: z.optional(texts),
    /** How limits and freezes are enforced. Absent if the agent is in no sandbox. */
    sandbox: z.optional(
      z.object({ landlock: number, freezer: text, processes: text, memory: text, ebpf: flag }),
    ),
    level: LEVEL,
    mode: z.enum(["enforce", "report"]),
    /** Set if a fleet's constitution governs the run. */
    imposed: flag,
    /** The known agent whose profile applied or, with no sandbox, whose hooks report this run. */
    host: optionalText,
    /** For the check of a task, the run that has the task. */
    checks: optionalText,
    /** For an MCP server, its name and the run that it serves. */
    server: z.optional(z.object({ name: text, of: text })),
    clock: CLOCK,
  }),
  /** The kept text holds the `argv` of its programs. */
  "run/activity": z.object({ events: z.array(ACTIVITY), text: optionalText }),
  /** A level has come into force. */
  "run/level": z.object({
    level: LEVEL,
    cause: text,
    ...freeText({ processes: z.array(z.object({ pid: number, parent: number, name: text })) }),
  }),
  "run/plea": z.object(freeText({ plea: text })),
  "run/changes": z.object({ changes: z.array(CHANGE) }),
  "run/quarantine": z.object({ quarantined: z.array(QUARANTINED) }),
  "run/close": z.object({
    code: number,
    /** Set if Lorica ended the run at a limit. */
    limit: z.optional(z.enum(["processes", "memory", "time"])),
    /** Set if the command could not be started, or the sandbox was lost. */
    error: optionalText,
    /** The cause, if the agent reached L5. */
    terminated: optionalText,
    /** Outside git's own folders. */
    changed: z.object({ added: number, modified: number, removed: number }),
    level: LEVEL,
    /** The most of each kind in any one minute. */
    peaks: z.optional(z.object({ programs: number, changes: number, connections: number })),
    used: z.optional(USED),
    /** Set if the eBPF observer was on, and lasted. */
    opens: z.optional(z.object({ seen: number, lost: number, skipped: number })),
  }),

  "gate/held": z.object({
    ...VERDICT,
    expiresMs: TIME,
    clock: CLOCK,
    /** Something looked secret, so an operator cannot see all that would run. */
    redacted: z.boolean(),
  }),
  "gate/intent": z.object(VERDICT),
  "gate/refusal": z.object(VERDICT),
  /** The record's status is `success`, `failure`, `cancelled` or `unknown`. The kept text is the result. */
  "gate/outcome": z.object({
    ...CALL,
    text: optionalText,
    usage: z.optional(USAGE),
    used: USED,
    /** Set if the agent was not given the result. */
    withheld: flag,
  }),

  /** The newest is the agent's level. */
  containment: CONTAINMENT,
  /** What would have happened, in a run that only reports. */
  "containment.report": CONTAINMENT,

  /** A server's definition as it was first seen counts as accepted. */
  "tools/first": PIN,
  "tools/changed": PIN,
  "tools/accepted": PIN,
  "tools/restored": PIN,

  /** `task` stays the same when it is resumed. `text` and `core` are the salted hashes of its text and the core. */
  "task/begin": z.extend(ACCOUNT, { task: text, text, core: z.nullable(text) }),
  "task/end": z.extend(ACCOUNT, {
    task: text,
    status: TASK_STATUS,
    /** Whether a check ran, and the run in which it did if it was a command. */
    checked: z.union([z.boolean(), text]),
    steps: number,
    tools: texts,
    /** In credits. */
    inference: number,
    learning: number,
    reward: number,
  }),
  "task/fund": ACCOUNT,
  "task/study": ACCOUNT,

  /** Memories were added, from the position `first` on. */
  memory: z.object({ first: number, cids: texts }),
  "memory.erasure": z.object({ cids: texts }),
  /** A new version of the rules, with the ids of those that differ. */
  rules: z.object({ cid: text, added: texts, removed: texts, changed: texts }),
  core: z.object({ cid: text, hash: text }),
  card: z.object({
    name: text,
    /** It must cover all records before the card, or an issuer could leave out its bad days. */
    covers: number,
    track_record: TRACK_RECORD,
    /** To be checked against that society's records, up to `head`. */
    society: z.nullable(
      z.object({ name: text, id: text, head: z.nullable(text), karma: number, standing: text }),
    ),
  }),
  /** The agent joined a society, and ties its key there to its own. */
  society: z.object({ society: text, key: text }),
  /** It carries an announcement of keys, which the verifier checks. */
  keys: z.object({}),
  /** An operator's act that belongs to no other kind. `policy` is the one that the act trusts. */
  operator: z.object({ policy: optionalText }),
};

/** An operator's statement and signature, which a record of any kind may carry. */
export const SIGNED_ACT = z.object({
  statement: z.looseObject({
    act: text,
    who: text,
    key: text,
    agent: text,
    at_ms: number,
    /** The call that it answers or erases. */
    call: z.nullish(text),
    /** With `run`, later calls of the same tool or to the same host pass too. */
    scope: optionalText,
    note: optionalText,
    expires_ms: optionalNumber,
  }),
  signature: text,
});

export type EventKind = keyof typeof EVENTS;

/** The fields of one kind of event, or of any of several. */
export type Fields<Kind extends EventKind> = Shape<(typeof EVENTS)[Kind]>;

export type Event<Kind extends EventKind = EventKind> = Kind extends EventKind
  ? { readonly kind: Kind } & (Kind extends "keys" ? unknown : Fields<Kind>)
  : never;

/** The kinds of one domain, such as `KindIn<"gate">`. */
export type KindIn<Domain extends string> = Extract<EventKind, `${Domain}/${string}`>;

/** The kinds that most views show by their summary alone. */
export const BOOKKEEPING = [
  "tools/first",
  "tools/changed",
  "tools/accepted",
  "tools/restored",
  "task/begin",
  "task/end",
  "task/fund",
  "task/study",
  "memory",
  "memory.erasure",
  "rules",
  "core",
  "card",
  "society",
  "keys",
  "operator",
] as const satisfies EventKind[];

export type SignedAct = Shape<typeof SIGNED_ACT>;
export type Level = Shape<typeof LEVEL>;
export type Used = Shape<typeof USED>;
export type Usage = Omit<Shape<typeof USAGE>, "cost">;
export type Change = Shape<typeof CHANGE>;
export type Quarantined = Shape<typeof QUARANTINED>;
export type Finding = Shape<typeof FINDING>;
export type Standing = Shape<typeof STANDING>;
export type Pin = Shape<typeof PIN>;
export type Account = Shape<typeof ACCOUNT>;
export type TaskStatus = Shape<typeof TASK_STATUS>;
export type TrackRecord = Shape<typeof TRACK_RECORD>;
export type Closing = Fields<"run/close">;

export const LEVEL_NAMES = ["normal", "watch", "restrict", "isolate", "freeze", "terminate"] as const;

export function levelName(level: number): string {
  return `L${level} ${LEVEL_NAMES[level]}`;
}
