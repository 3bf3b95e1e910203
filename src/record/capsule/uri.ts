import { LoricaError } from "../../base/errors.js";
import { Verbatim } from "./canonical.js";
import { UUID } from "./model.js";

/** The parts of a `capsule://` URI, under the protocol's names. Unused parts are null. */
export interface CapsuleUri {
  readonly scheme: "capsule";
  readonly chain: string | null;
  readonly reference_type: "hash" | "sequence" | "id";
  readonly hash_algorithm: "sha3" | null;
  readonly hash_value: string | null;
  readonly sequence: number | null;
  readonly id: string | null;
  readonly fragment: string | null;
}

const URI = /^capsule:\/\/(?:([\w.-]+)\/)?([^/#]+)(?:#(.*))?$/;
const FRAGMENT = /^(?:trigger|context|reasoning|authority|execution|outcome)(?:\/[^/\s#]+)*$/;

export function parseCapsuleUri(uri: string): CapsuleUri {
  const [, chain = null, reference, fragment = null] = URI.exec(uri) ?? [];
  if (reference === undefined) throw invalidUri(uri, "it is not capsule:// and a reference");
  if (chain === ".." || fragment?.split("/").includes("..")) throw invalidUri(uri, "it holds a .. step");
  if (fragment !== null && !FRAGMENT.test(fragment)) {
    throw invalidUri(uri, "its fragment is not a path that starts with a section");
  }
  if (!isDecodable(fragment ?? "")) throw invalidUri(uri, "its fragment has a broken escape; write % as %25");
  const unused = { hash_algorithm: null, hash_value: null, sequence: null, id: null };
  const parts = { scheme: "capsule", chain, fragment, ...unused } as const;
  if (/^sha3_[0-9a-f]{64}$/.test(reference)) {
    return { ...parts, reference_type: "hash", hash_algorithm: "sha3", hash_value: reference.slice(5) };
  }
  if (chain === null && UUID.test(reference)) {
    return { ...parts, reference_type: "id", id: reference.toLowerCase() };
  }
  if (chain !== null && /^\d+$/.test(reference) && Number.isSafeInteger(Number(reference))) {
    return { ...parts, reference_type: "sequence", sequence: Number(reference) };
  }
  const other = chain === null ? "a UUID" : "a sequence";
  throw invalidUri(uri, `its reference is neither sha3_ with 64 lowercase hex digits nor ${other}`);
}

/**
 * The part of a record that a URI's fragment names, or undefined if there is none. The fragment is a JSON
 * Pointer without its leading slash.
 */
export function resolveFragment(record: unknown, fragment: string | null): unknown {
  return (fragment?.split("/") ?? []).reduce((value, step) => {
    const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
    const isContainer = typeof value === "object" && value !== null && !(value instanceof Verbatim);
    return isContainer && Object.prototype.propertyIsEnumerable.call(value, key)
      ? (value as Record<string, unknown>)[key]
      : undefined;
  }, record);
}

function isDecodable(fragment: string): boolean {
  try {
    decodeURIComponent(fragment);
    return true;
  } catch {
    return false;
  }
}

function invalidUri(uri: string, reason: string): LoricaError {
  return new LoricaError(
    "URI_INVALID",
    `${JSON.stringify(uri)} is not a capsule URI: ${reason}`,
    "use capsule://sha3_HASH, capsule://UUID, capsule://CHAIN/SEQUENCE or capsule://CHAIN/sha3_HASH",
  );
}
