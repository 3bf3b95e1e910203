// The signed first line of a report's data. It says which records the report holds, and links them to the
// chain.
import { LoricaError } from "../../base/errors.js";
import { isObject, type Json } from "../capsule/canonical.js";
import { isHex, type Primitives } from "./primitives.js";
import { type Announcement, isAnnouncement } from "./succession.js";

export const REPORT_FORMAT = { format: "lorica-report", version: 1 } as const;
/** A browser holds the whole of a report in memory. */
export const REPORT_RECORDS_MAX = 125_000;
const CHECKPOINTS_MAX = 100;

/** Milliseconds since 1970, with both ends included. A period with neither end selects the whole chain. */
interface Period {
  readonly sinceMs: number | null;
  readonly untilMs: number | null;
}

export type ReportSelection = { readonly run: string } | Period;

/** The evidence that a range of records belongs to a chain. */
export interface RangeProof {
  /** The range of sequence numbers: `from` is included, and `to` is not. */
  readonly from: number;
  readonly to: number;
  /** The hash of the record before `from`. `peaks` are the Merkle peaks of all the records before `from`. */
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

/**
 * The chain's key signs this header. With Merkle proofs alone, anyone holding a report could cut records off
 * it and still prove the rest.
 */
export interface ReportHeader extends RangeProof {
  readonly agent: string;
  readonly madeMs: number;
  readonly selection: ReportSelection;
  /** The SHA3-256 of the page without its data. */
  readonly page: string;
  readonly policies: Readonly<Record<string, string>>;
  readonly texts: Readonly<Record<string, { readonly salt: string; readonly text: string }>>;
}

/**
 * The text that is signed for a header. Its prefix keeps the signature from being valid for a record's hash,
 * a checkpoint or a key announcement.
 */
export function reportSigningText(sha3: Primitives["sha3"], line: string): string {
  return `lorica report 1\n${sha3(line)}`;
}

/**
 * Where a timestamp falls relative to a period. Undefined for an invalid time, unless the period is
 * unbounded.
 */
export function positionInPeriod(
  { sinceMs, untilMs }: Period,
  timestamp: unknown,
): "before" | "within" | "after" | undefined {
  const ms = typeof timestamp === "string" ? Date.parse(timestamp) : Number.NaN;
  if (sinceMs !== null && ms < sinceMs) return "before";
  if (untilMs !== null && ms > untilMs) return "after";
  return Number.isNaN(ms) && (sinceMs ?? untilMs) !== null ? undefined : "within";
}

/** Parses a header without checking its signature. Returns undefined if it is malformed. */
export function parseHeader(line: string): ReportHeader | undefined {
  const header = parseObjectOrEmpty(line);
  if (header.format !== REPORT_FORMAT.format) return undefined;
  if (header.version !== REPORT_FORMAT.version)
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
    // The salt's length is fixed. Otherwise the start of a text could be hidden by moving it into the salt.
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

/** Parses a line as a JSON object. Returns an empty object if it is anything else. */
export function parseObjectOrEmpty(line: string): Readonly<Record<string, Json | undefined>> {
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
