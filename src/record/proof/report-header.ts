import { LoricaError } from "../../base/errors.js";
import { isObject, type Json } from "../capsule/canonical.js";
import { isHex, type Primitives } from "./primitives.js";
import { type Announcement, isAnnouncement } from "./succession.js";

export const REPORT = { format: "lorica-report", version: 1 } as const;
/** A browser holds the whole of a report in memory. */
export const REPORT_RECORDS_MAX = 125_000;
const CHECKPOINTS_MAX = 100;

/** In milliseconds, with both ends included. A period with no ends is the whole chain. */
interface Period {
  readonly sinceMs: number | null;
  readonly untilMs: number | null;
}

export type Selection = { readonly run: string } | Period;

/** What ties a stretch of records to its chain. */
export interface RangeProof {
  /** The first sequence, and the one after the last. */
  readonly from: number;
  readonly to: number;
  /** The hash of the record before the first, and the Merkle peaks of all those before it. */
  readonly previous: string | null;
  readonly peaks: readonly string[];
  readonly keys: readonly Announcement[];
  /** The newest is last. `proof` shows that it is consistent with the tree of the first `to` records. */
  readonly checkpoints: readonly {
    readonly note: string;
    readonly proof: readonly string[];
    readonly anchors: readonly Json[];
  }[];
}

/** The chain's key signs this. Merkle proofs alone would let any holder of a report cut it and prove the rest. */
export interface ReportHeader extends RangeProof {
  readonly agent: string;
  readonly madeMs: number;
  readonly selection: Selection;
  /** The SHA3-256 of the page without its data. */
  readonly page: string;
  readonly policies: Readonly<Record<string, string>>;
  readonly texts: Readonly<Record<string, { readonly salt: string; readonly text: string }>>;
}

/** What is signed. No record's hash, checkpoint or announcement starts like this. */
export function headerText(sha3: Primitives["sha3"], line: string): string {
  return `lorica report 1\n${sha3(line)}`;
}

/** Undefined for what is no time, unless the period has no ends. */
export function sideOf(
  { sinceMs, untilMs }: Period,
  timestamp: unknown,
): "before" | "within" | "after" | undefined {
  const ms = typeof timestamp === "string" ? Date.parse(timestamp) : Number.NaN;
  if (sinceMs !== null && ms < sinceMs) return "before";
  if (untilMs !== null && ms > untilMs) return "after";
  return Number.isNaN(ms) && (sinceMs ?? untilMs) !== null ? undefined : "within";
}

/** Undefined if it is malformed. Its signature is not checked here. */
export function parseHeader(line: string): ReportHeader | undefined {
  const header = objectIn(line);
  if (header.format !== REPORT.format) return undefined;
  if (header.version !== REPORT.version)
    throw new LoricaError("FORMAT_VERSION", "it is a report of another version", "upgrade Lorica");
  const { agent, madeMs, selection, page, policies, texts, from, to, previous, peaks, keys, checkpoints } =
    header;
  const isWellFormed =
    typeof agent === "string" &&
    isCount(madeMs) &&
    isSelection(selection) &&
    isHex(page, 32) &&
    isObject(policies) &&
    Object.values(policies).every((text) => typeof text === "string") &&
    isObject(texts) &&
    // With a salt of any length, the start of a text could be hidden in it.
    Object.values(texts).every(
      (kept) => isObject(kept) && isHex(kept.salt, 16) && typeof kept.text === "string",
    ) &&
    isCount(from) &&
    isCount(to) &&
    from < to &&
    to - from <= REPORT_RECORDS_MAX &&
    (from === 0 ? previous === null : isHex(previous, 32)) &&
    isHashes(peaks) &&
    peaks.length === from.toString(2).replaceAll("0", "").length &&
    Array.isArray(keys) &&
    keys.every(isAnnouncement) &&
    Array.isArray(checkpoints) &&
    checkpoints.length <= CHECKPOINTS_MAX &&
    checkpoints.every(isEnclosed);
  return isWellFormed ? (header as unknown as ReportHeader) : undefined;
}

/** Empty, if the line holds none. */
export function objectIn(line: string): Readonly<Record<string, Json | undefined>> {
  try {
    const value: Json = JSON.parse(line);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

function isCount(value: Json | undefined): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

function isHashes(value: Json | undefined): value is string[] {
  return Array.isArray(value) && value.every((hash) => isHex(hash, 32));
}

function isSelection(value: Json | undefined): boolean {
  if (!isObject(value)) return false;
  if ("run" in value) return typeof value.run === "string";
  return [value.sinceMs, value.untilMs].every((ms) => ms === null || Number.isSafeInteger(ms));
}

function isEnclosed(value: Json): boolean {
  return (
    isObject(value) && typeof value.note === "string" && isHashes(value.proof) && Array.isArray(value.anchors)
  );
}
