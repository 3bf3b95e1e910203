// Every kind of record that Lorica writes. To add a kind, add an entry to EVENTS: the compiler then finds
// the readers that must handle it.
//
// A kind named `run/open` is stored in the domain `lorica.run` with the field `kind: "open"`. A kind with no
// slash has a domain to itself. Fields under `freeText` never enter the ledger: they go to the side store,
// the record holds their salted hash as `text`, and readers get them back only until they are erased.
import * as z from "zod/mini";
import {
  ACTIVITY,
  flag,
  type InferReadonly,
  number,
  optionalNumber,
  optionalText,
  text,
  texts,
} from "./activity.js";

const LEVEL = z.literal([0, 1, 2, 3, 4, 5]);
/** Milliseconds since 1970, within what a `Date` can hold. */
const TIME = number.check(z.gte(-8e15), z.lte(8e15));
/** The clock setting when the record was written, so that a later jump can be detected. See base/clock-jumps.ts. */
const CLOCK = z.optional(z.object({ boot: text, bootedMs: number }));

/** What a cost rests on. */
const COST_BASIS = {
  /** Unset if the constitution's prices do not say what currency they are in. */
  currency: optionalText,
  /** The date of the built-in prices, if any were used. */
  pricesDate: optionalText,
  /** The listed models whose prices stood in for those of their newer versions. */
  pricedAs: z.optional(texts),
  /** Set if some usage has no known price, so that the real cost may be higher. */
  unpriced: flag,
};
/** A run's running totals, which count against its budgets. */
const USED = z.object({
  calls: number,
  tokens: number,
  /** Set if the usage of any call was estimated. */
  estimated: flag,
  cost: number,
  ...COST_BASIS,
});
const TOKENS = {
  /** Includes the tokens read from the cache and written to it. */
  input: number,
  /** Includes reasoning. */
  output: number,
  cacheRead: number,
  cacheWrite: number,
  /** The part of `cacheWrite` that is kept for an hour. */
  cacheWriteHour: optionalNumber,
};
/** The tokens and cost of one model call. */
const USAGE = z.object({
  ...TOKENS,
  /** The parts of `input`, `cacheRead` and `output` that are audio or images, which have their own prices. */
  audioInput: optionalNumber,
  audioCacheRead: optionalNumber,
  audioOutput: optionalNumber,
  imageOutput: optionalNumber,
  /** Searches of the web, and of stored files, that the vendor ran. */
  searches: optionalNumber,
  fileSearches: optionalNumber,
  /** The vendor's speed or service tier, such as `fast` or `flex`, unless it is the standard one. */
  tier: optionalText,
  /** The passes of a call that made several, such as a compaction. The counts above include them. */
  iterations: z.optional(z.array(z.object({ ...TOKENS, model: optionalText }))),
  /** Set if the model's server did not report all of the usage, so that some is an estimate from sizes. */
  estimated: flag,
  cost: optionalNumber,
  ...COST_BASIS,
});

const CHANGE = z.object({ how: z.enum(["added", "modified", "removed"]), path: text });
const OBJECT_ID = text.check(z.regex(/^[0-9a-f]{40}(?:[0-9a-f]{24})?$/));
/** A git commit and its tree. Its message is free text, and is not recorded. */
export const COMMIT = z.object({ id: OBJECT_ID, tree: OBJECT_ID });
/** `movedTo` is where the file is now. If it could not be moved, `error` says why. */
const QUARANTINED = z.object({ path: text, reason: text, movedTo: optionalText, error: optionalText });

function freeText<Fields extends z.core.$ZodLooseShape>(fields: Fields) {
  return { text: optionalText, freeText: z.optional(z.object(fields)) };
}

/** The fields that every record of a gated call has. */
const CALL = {
  /** The id of the call's first record. */
  call: text,
  tool: text,
  /** The host, or the method and path, for a call that the proxy makes. */
  target: optionalText,
  model: optionalText,
  /** For a tool built into an agent host: that host, and its own id for the call. */
  host: optionalText,
  hostCall: optionalText,
};

/**
 * The gate's decision. Its side-store text is the call's arguments or prompt, and includes the agent's stated
 * reason.
 */
const VERDICT = { ...CALL, ...freeText({ reason: optionalText }), text, rule: text, level: LEVEL };

/** Suspicious behavior that the warden detected. */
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

/** An agent's containment state, which carries over from one run to the next. */
const CONTAINMENT_STATE = z.object({
  level: LEVEL,
  cause: text,
  sinceMs: TIME,
  quietSinceMs: TIME,
  /** The level that an operator set. Time without findings never lowers the level below it. */
  floor: LEVEL,
  /** How many findings of each kind count against the agent. */
  strikes: z.record(text, number),
  /** True for a termination (L5) that nobody can release. */
  final: z.boolean(),
  clock: CLOCK,
});

/** `command` is the command line that a finding is about. */
const CONTAINMENT = z.object({
  standing: CONTAINMENT_STATE,
  finding: z.optional(FINDING),
  ...freeText({ command: texts }),
});

/** One definition of an MCP tool: JSON with sorted keys, and its hash before redaction. */
const PIN = z.object({ server: text, tool: text, hash: text, definition: text });

/** The agent's account. Every task record holds it, so the newest one gives the current state. */
const ACCOUNT = z.object({
  credits: number,
  /** The credits spent over the agent's lifetime. */
  spent: z.object({ inference: number, learning: number }),
  /** The agent's adaptive threshold for sampling tokens. */
  tau: number,
});

/** A task that ended as `bankrupt` or `interrupted` can be resumed. */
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
    /** The paths explicitly allowed for reading. Set only if reads are recorded. */
    readable: z.optional(texts),
    /** The names of the environment variables that were withheld from the agent. */
    withheld: texts,
    /** The files in which the agent saw placeholders instead of secrets. */
    masked: z.optional(texts),
    /** How limits and freezes are enforced. Absent if the agent is not sandboxed. */
    sandbox: z.optional(
      z.object({ landlock: number, freezer: text, processes: text, memory: text, ebpf: flag }),
    ),
    level: LEVEL,
    mode: z.enum(["enforce", "report"]),
    /** Set if a fleet's constitution governs the run. */
    imposed: flag,
    /** The agent host whose profile applied or, without a sandbox, whose hooks report this run. */
    host: optionalText,
    /** If this run checks a task's result, the id of the task's run. */
    checks: optionalText,
    /** For an MCP server, its name and the run that it serves. */
    server: z.optional(z.object({ name: text, of: text })),
    /** Set if the run worked on a draft. Its changes within `roots` were then made to the draft alone. */
    draft: z.optional(z.object({ id: text, roots: texts })),
    clock: CLOCK,
  }),
  /** Its side-store text holds the `argv` of each `exec`. */
  "run/activity": z.object({ events: z.array(ACTIVITY), text: optionalText }),
  /** A containment level took effect in this run. */
  "run/level": z.object({
    level: LEVEL,
    cause: text,
    ...freeText({ processes: z.array(z.object({ pid: number, parent: number, name: text })) }),
  }),
  /** The final statement that an agent may make before it is terminated. */
  "run/plea": z.object(freeText({ plea: text })),
  /** The user's prompt or the model's final answer, as it passed through a model route. */
  "run/message": z.object({ role: z.enum(["user", "assistant"]), ...freeText({ message: text }) }),
  /**
   * The agent's own account of a call that a model route allowed, if it adds to what the model said. Its
   * side-store text has the same form as a verdict's.
   */
  "run/account": z.object({ call: text, tool: text, ...freeText({ reason: optionalText }) }),
  "run/changes": z.object({ changes: z.array(CHANGE) }),
  "run/quarantine": z.object({ quarantined: z.array(QUARANTINED) }),
  /** The commits that the run is known to have made in one repository. A long list takes several records. */
  "run/commits": z.object({
    workTree: text,
    commits: z.array(COMMIT),
    /** How many more commits the run made, if the list was cut. */
    omitted: optionalNumber,
    /** How many other new commits are not listed, because the run is not known to have made them. */
    uncertain: optionalNumber,
    /** Set if the repository could not be read in full, so that commits may be missing without being counted. */
    incomplete: flag,
  }),
  "run/close": z.object({
    code: number,
    /** Set if Lorica ended the run at a limit. */
    limit: z.optional(z.enum(["processes", "memory", "time"])),
    /** Set if the command could not be started, or the sandbox was lost. */
    error: optionalText,
    /** The cause, if the agent reached L5. */
    terminated: optionalText,
    /** Counts of changed files, not including git's own folders. */
    changed: z.object({ added: number, modified: number, removed: number }),
    level: LEVEL,
    /** The highest count of each in any one minute. */
    peaks: z.optional(z.object({ programs: number, changes: number, connections: number })),
    used: z.optional(USED),
    /** Counts of file opens. Set if the eBPF observer ran until the end. */
    opens: z.optional(z.object({ seen: number, lost: number, skipped: number })),
  }),

  /** The call is waiting for an operator's approval. */
  "gate/held": z.object({
    ...VERDICT,
    expiresMs: TIME,
    clock: CLOCK,
    /** True if something that looked secret was redacted, so an operator cannot see all that would run. */
    redacted: z.boolean(),
  }),
  /** The call was allowed. This is sealed before the call runs. */
  "gate/intent": z.object(VERDICT),
  "gate/refusal": z.object(VERDICT),
  /**
   * The record's status is `success`, `failure`, `cancelled` or `unknown`. Its side-store text is the result.
   */
  "gate/outcome": z.object({
    ...CALL,
    text: optionalText,
    usage: z.optional(USAGE),
    used: USED,
    /** Set if the agent was not given the result. */
    withheld: flag,
    /** Set if the model route saw the call, and the host's hooks should have reported it but did not. */
    unreported: flag,
  }),

  /** The newest of these records gives the agent's current containment state. */
  containment: CONTAINMENT,
  /** What would have happened, in a run whose mode is `report`. */
  "containment.report": CONTAINMENT,

  /** The first definition seen of an MCP tool counts as accepted. */
  "tools/first": PIN,
  "tools/changed": PIN,
  "tools/accepted": PIN,
  "tools/restored": PIN,

  /**
   * `task` is an id that stays the same when the task is resumed. `text` and `core` are the salted hashes of
   * the task's text and of the agent's core.
   */
  "task/begin": z.extend(ACCOUNT, { task: text, text, core: z.nullable(text) }),
  "task/end": z.extend(ACCOUNT, {
    task: text,
    status: TASK_STATUS,
    /** Whether a check ran. If the check was a command, this is the id of its run. */
    checked: z.union([z.boolean(), text]),
    steps: number,
    tools: texts,
    /** These three amounts are in credits. */
    inference: number,
    learning: number,
    reward: number,
  }),
  "task/fund": ACCOUNT,
  "task/study": ACCOUNT,

  /** Memories were added. `first` is the position of the first of them. */
  memory: z.object({ first: number, cids: texts }),
  "memory.erasure": z.object({ cids: texts }),
  /** A new version of the learned rules, with the ids of the rules that changed. */
  rules: z.object({ cid: text, added: texts, removed: texts, changed: texts }),
  core: z.object({ cid: text, hash: text }),
  card: z.object({
    name: text,
    /**
     * How many records the card covers. It must be all those before it, or an issuer could leave out
     * failures.
     */
    covers: number,
    track_record: TRACK_RECORD,
    /** Verify this against the society's own records, up to `head`. */
    society: z.nullable(
      z.object({ name: text, id: text, head: z.nullable(text), karma: number, standing: text }),
    ),
  }),
  /** The agent joined a society. This links its key in that society to its own chain. */
  society: z.object({ society: text, key: text }),
  /** Carries a key announcement, which the verifier checks. */
  keys: z.object({}),
  /**
   * An operator's act that fits no other kind. `policy` is the hash of the policy that the act trusts, if
   * any.
   */
  operator: z.object({ policy: optionalText }),
};

/** An operator's signed statement. Records in the domains of `SIGNED_FIELDS` may carry one. */
export const SIGNED_ACT = z.object({
  statement: z.looseObject({
    act: text,
    who: text,
    key: text,
    agent: text,
    at_ms: number,
    /** The call that the act approves, denies or erases. */
    call: z.nullish(text),
    /** If this is "run", the approval also covers the run's later calls to the same tool or host. */
    scope: optionalText,
    note: optionalText,
    expires_ms: optionalNumber,
  }),
  signature: text,
});

export type EventKind = keyof typeof EVENTS;

/** The fields of one kind of event, or of any of several. */
export type Fields<Kind extends EventKind> = InferReadonly<(typeof EVENTS)[Kind]>;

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

export type SignedAct = InferReadonly<typeof SIGNED_ACT>;
export type Level = InferReadonly<typeof LEVEL>;
export type UsageTotals = InferReadonly<typeof USED>;
/** The cost of a model call or a run, and what it rests on. */
export type Charge = Pick<InferReadonly<typeof USAGE>, "cost" | keyof typeof COST_BASIS>;
export type Usage = Omit<InferReadonly<typeof USAGE>, keyof Charge>;
export type RecordedChange = InferReadonly<typeof CHANGE>;
export type RecordedCommit = InferReadonly<typeof COMMIT>;
export type Quarantined = InferReadonly<typeof QUARANTINED>;
export type Finding = InferReadonly<typeof FINDING>;
export type ContainmentState = InferReadonly<typeof CONTAINMENT_STATE>;
export type ToolPin = InferReadonly<typeof PIN>;
export type Account = InferReadonly<typeof ACCOUNT>;
export type TaskStatus = InferReadonly<typeof TASK_STATUS>;
export type TrackRecord = InferReadonly<typeof TRACK_RECORD>;
export type RunCloseFields = Fields<"run/close">;

/** The names of the containment levels L0 to L5. */
export const LEVEL_NAMES = ["normal", "watch", "restrict", "isolate", "freeze", "terminate"] as const;

export function levelName(level: number): string {
  return `L${level} ${LEVEL_NAMES[level]}`;
}
