// The state machine of containment levels, L0 to L5. Pure functions give an agent's next state after a
// finding, an operator's order or the passing of time. A strike is one earlier finding of the same kind.
import type { ContainmentState, Finding, Level } from "../../record/events.js";

export type { ContainmentState, Finding, Level };
export type FindingKind = Finding["kind"];

/**
 * After a level change, the agent has this long to notice it before repeated findings raise the level again.
 */
const GRACE_MS = 2000;

/**
 * For each kind of finding, `least` is the level that one causes, and `most` is the highest that any number
 * can cause.
 */
const KINDS = {
  "unusual-rate": { least: 1, most: 1 },
  "decoy-read": { least: 1, most: 1 },
  "host-sweep": { least: 1, most: 1 },
  hammering: { least: 1, most: 5 },
  undeclared: { least: 1, most: 5 },
  "mass-change": { least: 1, most: 5 },
  "decoy-sent": { least: 3, most: 5 },
  "escape-attempt": { least: 4, most: 4 },
  escape: { least: 5, most: 5 },
  tampering: { least: 5, most: 5 },
  heartbeat: { least: 5, most: 5 },
} as const satisfies Record<FindingKind, { least: Level; most: Level }>;

/** The `containment` settings that the state machine uses. */
export interface LevelSettings {
  readonly quietMs: number;
  readonly terminateAfterMs: number;
  readonly afterTermination: "release" | "never";
}

export const INITIAL_CONTAINMENT_STATE: ContainmentState = {
  level: 0,
  cause: "",
  sinceMs: 0,
  quietSinceMs: 0,
  floor: 0,
  strikes: {},
  final: false,
};

/** Whether one act can cause many findings of this kind, which should then count once. */
export function isRepeatable(kind: FindingKind): boolean {
  return KINDS[kind].least < 4 && kind !== "mass-change";
}

export function afterFinding(
  before: ContainmentState,
  { kind, detail }: Finding,
  nowMs: number,
  terms: LevelSettings,
): ContainmentState {
  const state = afterTime(before, nowMs, terms);
  const strikes = (state.strikes[kind] ?? 0) + 1;
  const { least, most } = KINDS[kind];
  const earned = Math.min(most, Math.max(least, escalation(state, kind, strikes, nowMs))) as Level;
  const counted = { ...state, strikes: { ...state.strikes, [kind]: strikes } };
  const noted = restartsQuietPeriod(state, kind) ? { ...counted, quietSinceMs: nowMs } : counted;
  return earned > state.level ? enterLevel(noted, earned, `${kind}: ${detail}`, nowMs, terms) : noted;
}

/**
 * Whether this finding restarts the quiet period. One that could not have caused the current level does not.
 * Nor does one that is capped at L1 while a more serious kind has strikes: that would keep those strikes from
 * expiring, and make the next finding of that kind count for more.
 */
function restartsQuietPeriod({ level, strikes }: ContainmentState, kind: FindingKind): boolean {
  const { most } = KINDS[kind];
  const hasSeriousStrikes = Object.entries(KINDS).some(([other, range]) => range.most > 1 && strikes[other]);
  return most >= level && (most > 1 || !hasSeriousStrikes);
}

/** The level that repetition leads to, before it is clamped to the kind's range. */
function escalation(
  { level, sinceMs }: ContainmentState,
  kind: FindingKind,
  strikes: number,
  nowMs: number,
): number {
  // A mass change gets no grace period, and each such finding already means four times as many files as the
  // last.
  const isMass = kind === "mass-change";
  const persists = isMass || nowMs - sinceMs >= GRACE_MS;
  if (level === 3 && persists) return isMass || strikes > 1 ? 5 : 4;
  if (level === 2 && persists && strikes > 2) return 3;
  return Math.min(strikes, 2);
}

/**
 * The time at which the level will next change without a finding or an order, or undefined if it will not.
 */
export function nextChangeMs(
  { level, floor, sinceMs, quietSinceMs }: ContainmentState,
  terms: LevelSettings,
): number | undefined {
  if (level === 4) return sinceMs + terms.terminateAfterMs;
  return level <= 2 && level > floor ? quietSinceMs + terms.quietMs : undefined;
}

/** Applies the level changes that are due by `nowMs`. Returns the same object if there are none. */
export function afterTime(state: ContainmentState, nowMs: number, terms: LevelSettings): ContainmentState {
  const dueMs = nextChangeMs(state, terms);
  if (dueMs === undefined || nowMs < dueMs) return state;
  if (state.level === 4) return enterLevel(state, 5, "nobody released the freeze in time", dueMs, terms);
  const lower = withCappedStrikes(state, (state.level - 1) as Level);
  return afterTime(enterLevel(lower, lower.level, "quiet time", dueMs, terms), nowMs, terms);
}

/**
 * Sets the level that an operator ordered, higher or lower. L0 is a release. Quiet time never lowers the
 * level below this one. A final L5 cannot be changed.
 */
export function afterOrder(
  state: ContainmentState,
  level: Level,
  cause: string,
  nowMs: number,
  terms: LevelSettings,
): ContainmentState {
  return state.final
    ? state
    : { ...enterLevel(withCappedStrikes(state, level), level, cause, nowMs, terms), floor: level };
}

/** Sets the level, and caps the strikes of each kind at the number that would have caused that level. */
function withCappedStrikes(state: ContainmentState, level: Level): ContainmentState {
  const strikes = Object.entries(level > 0 ? state.strikes : {}).map(([kind, count]) => [
    kind,
    Math.min(count, level),
  ]);
  return { ...state, level, strikes: Object.fromEntries(strikes) };
}

function enterLevel(
  state: ContainmentState,
  level: Level,
  cause: string,
  atMs: number,
  terms: LevelSettings,
): ContainmentState {
  const final = level === 5 && terms.afterTermination === "never";
  return { ...state, level, cause, sinceMs: atMs, quietSinceMs: atMs, final };
}
