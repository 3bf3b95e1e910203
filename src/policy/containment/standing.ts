import type { Finding, Level, Standing } from "../../record/events.js";

export type { Finding, Level, Standing };
export type FindingKind = Finding["kind"];

/** An agent is not blamed for persisting until it has had this long to notice its level. */
const SETTLE_MS = 2000;

/** `least` is the level that one finding is enough for, and `most` the highest that any number can reach. */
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

export interface Terms {
  readonly quietMs: number;
  readonly terminateAfterMs: number;
  readonly afterTermination: "release" | "never";
}

export const NORMAL: Standing = {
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
  before: Standing,
  { kind, detail }: Finding,
  nowMs: number,
  terms: Terms,
): Standing {
  const standing = afterTime(before, nowMs, terms);
  const strikes = (standing.strikes[kind] ?? 0) + 1;
  const { least, most } = KINDS[kind];
  const earned = Math.min(most, Math.max(least, escalation(standing, kind, strikes, nowMs))) as Level;
  const counted = { ...standing, strikes: { ...standing.strikes, [kind]: strikes } };
  const noted = prolongs(standing, kind) ? { ...counted, quietSinceMs: nowMs } : counted;
  return earned > standing.level ? moved(noted, earned, `${kind}: ${detail}`, nowMs, terms) : noted;
}

/**
 * A finding that could not have caused this level does not prolong it. Nor does one that stops at L1 keep the
 * strikes of a graver kind from expiring, which would make the next finding of that kind weigh more.
 */
function prolongs({ level, strikes }: Standing, kind: FindingKind): boolean {
  const { most } = KINDS[kind];
  const hasGraverStrikes = Object.entries(KINDS).some(([other, reach]) => reach.most > 1 && strikes[other]);
  return most >= level && (most > 1 || !hasGraverStrikes);
}

function escalation({ level, sinceMs }: Standing, kind: FindingKind, strikes: number, nowMs: number): number {
  // Destruction does not wait, and each of its findings already stands for four times the last.
  const isMass = kind === "mass-change";
  const persists = isMass || nowMs - sinceMs >= SETTLE_MS;
  if (level === 3 && persists) return isMass || strikes > 1 ? 5 : 4;
  if (level === 2 && persists && strikes > 2) return 3;
  return Math.min(strikes, 2);
}

/** When time alone will next change the level, if ever. */
export function nextChangeMs(
  { level, floor, sinceMs, quietSinceMs }: Standing,
  terms: Terms,
): number | undefined {
  if (level === 4) return sinceMs + terms.terminateAfterMs;
  return level <= 2 && level > floor ? quietSinceMs + terms.quietMs : undefined;
}

/** Returns `standing` itself if nothing is due. */
export function afterTime(standing: Standing, nowMs: number, terms: Terms): Standing {
  const dueMs = nextChangeMs(standing, terms);
  if (dueMs === undefined || nowMs < dueMs) return standing;
  if (standing.level === 4) return moved(standing, 5, "nobody released the freeze in time", dueMs, terms);
  const lower = lowered(standing, (standing.level - 1) as Level);
  return afterTime(moved(lower, lower.level, "quiet time", dueMs, terms), nowMs, terms);
}

/** An operator's order, up or down. L0 is a release. Nothing changes a final L5. */
export function afterOrder(
  standing: Standing,
  level: Level,
  cause: string,
  nowMs: number,
  terms: Terms,
): Standing {
  return standing.final
    ? standing
    : { ...moved(lowered(standing, level), level, cause, nowMs, terms), floor: level };
}

/** No kind keeps more strikes than would have earned this level. */
function lowered(standing: Standing, level: Level): Standing {
  const strikes = Object.entries(level > 0 ? standing.strikes : {}).map(([kind, count]) => [
    kind,
    Math.min(count, level),
  ]);
  return { ...standing, level, strikes: Object.fromEntries(strikes) };
}

function moved(standing: Standing, level: Level, cause: string, atMs: number, terms: Terms): Standing {
  const final = level === 5 && terms.afterTermination === "never";
  return { ...standing, level, cause, sinceMs: atMs, quietSinceMs: atMs, final };
}
