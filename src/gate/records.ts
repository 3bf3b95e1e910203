import type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
import type { ClockSetting } from "../clock.js";
import type { Verdict } from "../constitution/index.js";
import type { Level } from "../containment/index.js";
import type { Usage } from "../egress/index.js";
import { refuseLater } from "../stored.js";

export const GATE_DOMAIN = "lorica.gate";
const VERSION = 1;

/** Who tells of an action: the gateway or the proxy, which carry it out, or the agent itself. */
export type Source = "gateway" | "proxy" | "claim";

/** The run on whose behalf a gate decides. */
export interface Session {
  /** Also the id of its opening record, and the session of the others. */
  readonly id: string;
  readonly policy: string;
  readonly confined: boolean;
}

/** What a run has used of its budgets. */
export interface Used {
  readonly calls: number;
  readonly tokens: number;
  readonly cost: number;
}

/** What all the records of one call say of it. */
export interface CallFacts {
  /** The id of its first record. */
  readonly call: string;
  readonly source: Source;
  readonly tool: string;
  /** The host, or the method and path, for a call that the proxy makes. */
  readonly target?: string | undefined;
  readonly model?: string | undefined;
  /** The program whose own tool this is, and that program's id for the call. */
  readonly host?: string | undefined;
  readonly hostCall?: string | undefined;
}

interface Judged extends CallFacts {
  readonly rule: string;
  readonly level: Level;
  /** The salted hash of its arguments or prompt. */
  readonly text: string;
}

export type GateEntry =
  | (Judged & {
      readonly kind: "held";
      readonly expiresMs: number;
      readonly clock?: ClockSetting;
      /** Something looked secret, so an operator cannot see all that would run. */
      readonly redacted: boolean;
    })
  | (Judged & { readonly kind: "intent" | "refusal" })
  | (CallFacts & {
      readonly kind: "outcome";
      /** The salted hash of its result. */
      readonly text?: string | undefined;
      readonly usage?: (Usage & { readonly cost: number | undefined }) | undefined;
      readonly used: Used;
    });

/** A verdict that no longer waits for anyone. */
export interface Ruling extends Verdict {
  /** A denial that is not the agent's doing. */
  readonly excused?: boolean;
  /** The operator who decided, and the record of that. */
  readonly answer?: { readonly who: string; readonly record: string };
}

const STATUS = { held: "pending", intent: "pending", refusal: "blocked" } as const;

export function verdictRecord(
  session: Session,
  entry: Exclude<GateEntry, { kind: "outcome" }>,
  { reason, answer }: Ruling,
  place: { readonly id: string; readonly parent: string; readonly statedReason: string },
): CapsuleDraft {
  return {
    ...frame(session, entry),
    id: place.id,
    parent_id: place.parent,
    reasoning: {
      reasoning: place.statedReason,
      model: entry.model ?? null,
      prompt_hash: entry.model === undefined ? null : entry.text,
    },
    authority: {
      type:
        entry.kind === "held" ? "escalated" : answer && entry.kind === "intent" ? "human_approved" : "policy",
      approver: answer?.who ?? null,
      policy_reference: `sha3_${session.policy}`,
      chain: answer ? [{ grant: `capsule://${answer.record}` }] : [],
      escalation_reason: entry.kind === "held" ? entry.rule : null,
    },
    execution: { tool_calls: [{ tool: entry.tool }] },
    outcome: { status: STATUS[entry.kind], summary: reason },
  };
}

export function outcomeRecord(
  session: Session,
  entry: Extract<GateEntry, { kind: "outcome" }>,
  intent: SealedCapsule | undefined,
  { status, summary, durationMs }: { status: string; summary: string; durationMs: number },
): CapsuleDraft {
  const duration_ms = Math.round(durationMs);
  const { input = 0, output = 0 } = entry.usage ?? {};
  return {
    ...frame(session, entry),
    parent_id: intent?.id ?? session.id,
    reasoning: { model: entry.model ?? null, prompt_hash: intent?.reasoning.prompt_hash ?? null },
    authority: intent?.authority ?? { type: "autonomous" },
    execution: {
      duration_ms,
      tool_calls: [{ tool: entry.tool, success: status === "success", duration_ms }],
      resources_used: entry.usage ? { tokens_in: input, tokens_out: output } : {},
    },
    outcome: { status, summary: intent ? summary : `${summary}, of a call that the gate never saw` },
  };
}

function frame({ id, policy, confined }: Session, entry: GateEntry): CapsuleDraft {
  return {
    type: entry.kind === "held" ? "auth" : entry.model === undefined ? "tool" : "chat",
    domain: GATE_DOMAIN,
    trigger: { type: "agent", source: entry.source, request: callName(entry) },
    context: { session_id: id, environment: { lorica: { version: VERSION, confined, policy, ...entry } } },
  };
}

export function callName({ tool, target, model }: Omit<CallFacts, "call" | "source">): string {
  return [tool, model ?? target].filter(Boolean).join(" ");
}

/** Whether it is a call of a tool, and not of a model, a route or the warden's own. */
export function isToolCall({ tool, source }: CallFacts): boolean {
  return source !== "proxy" && !tool.startsWith("lorica__");
}

/** Lorica's own fields of a record in `domain`, if they are of this version. */
export function fieldsOf<Fields>(record: SealedCapsule | undefined, domain: string): Fields | undefined {
  const fields = record?.context.environment.lorica as (Fields & { version?: number }) | undefined;
  return record?.domain === domain && fields?.version === VERSION ? fields : undefined;
}

/** The same, of a record that state follows from. To pass over one of a later version would be to forget that state. */
export function stateOf<Fields>(record: SealedCapsule | undefined, domain: string): Fields | undefined {
  refuseLater(`record ${record?.sequence}`, Object(record?.context.environment.lorica).version, VERSION);
  return fieldsOf(record, domain);
}

export function gateEntryOf(record: SealedCapsule): (GateEntry & { readonly policy: string }) | undefined {
  return fieldsOf(record, GATE_DOMAIN);
}
