// Converts arbitrary JavaScript values, such as an audited function's arguments, into JSON that a record can
// hold.
import { canonicalize, type Json, type JsonObject, setMember, Verbatim } from "./canonical.js";

const VALUE_BYTES_MAX = 1024 * 1024;
const DEPTH_MAX = 100;
const INTEGER_DIGITS_MAX = 4300; // Python refuses to read a longer integer.

// Work is counted in characters and capped, so that a value with many shared references cannot expand without
// limit.
const WORK_MAX = 64 * 1024 * 1024;
const WORK_PER_PART = 8;
const BYTES_PER_WORK_MAX = 6; // An escaped control character.
const TOO_MUCH_WORK = Symbol("too much work");

/** SHA3-256 of bytes, or of a text's UTF-8 bytes, in lowercase hex. */
export type DigestFunction = (data: string | Uint8Array) => string;

const utf8 = new TextEncoder();

/** Turns any value into JSON that has a canonical form and a bounded size. */
export class Copier {
  private readonly ancestors: object[] = [];
  private work = 0;
  private openFields = 0;

  constructor(private readonly digest: DigestFunction) {}

  /**
   * Returns the result of `make`. If that is too large, returns `placeholder` applied to its hash and length.
   */
  bounded(make: () => Json, placeholder: (oversized: JsonObject) => Json): Json {
    if (this.openFields++ === 0) this.work = 0;
    const before = this.work;
    let oversized: JsonObject | undefined;
    try {
      const json = make();
      if ((this.work - before) * BYTES_PER_WORK_MAX > VALUE_BYTES_MAX) {
        const text = canonicalize(json);
        // Escape sequences count towards the size. Otherwise a record could grow beyond what a verifier
        // reads.
        if (typeof json !== "string") oversized = this.oversized(text);
        else if (utf8.encode(text).length > VALUE_BYTES_MAX + 2) oversized = this.oversized(json, 0);
      }
      if (!oversized) return json;
    } catch (error) {
      if (error !== TOO_MUCH_WORK || this.openFields > 1) throw error;
      this.work = 0;
      oversized = { lorica_oversized: { bytes: null, sha3_256: null } };
    } finally {
      this.openFields--;
    }
    return placeholder(oversized);
  }

  /** Counts parts that were not copied, such as defaults, towards the size of the field being built. */
  count(parts: number): void {
    if (this.openFields > 0) this.spend(parts * WORK_PER_PART);
  }

  /** Copies a value as JSON. Call it only inside `bounded`, which handles the work limit. */
  copy(value: unknown): Json | undefined {
    this.spend(WORK_PER_PART);
    switch (typeof value) {
      case "undefined":
      case "boolean":
        return value;
      case "string":
        return this.text(value);
      case "number":
        return Number.isFinite(value) ? value : String(value);
      case "bigint": {
        const digits = String(value);
        this.spend(digits.length);
        return digits.length > INTEGER_DIGITS_MAX ? digits : new Verbatim(digits);
      }
      case "object":
        return value && this.nested(value);
      case "function":
        return "[function]";
      default:
        return this.text(String(value));
    }
  }

  private text(value: string): Json {
    const oversized = value.length * 3 > VALUE_BYTES_MAX ? this.oversized(value) : undefined;
    this.spend(oversized ? VALUE_BYTES_MAX : value.length);
    return oversized ?? value.toWellFormed();
  }

  private oversized(data: string | Uint8Array, limit: number = VALUE_BYTES_MAX): JsonObject | undefined {
    const bytes = typeof data === "string" ? utf8.encode(data) : data;
    if (bytes.length <= limit) return undefined;
    return { lorica_oversized: { bytes: bytes.length, sha3_256: this.digest(bytes) } };
  }

  private nested(value: object): Json | undefined {
    if (this.ancestors.includes(value)) return "[circular]";
    if (this.ancestors.length === DEPTH_MAX) return "[nested too deeply]";
    this.ancestors.push(value);
    try {
      return this.contents(value);
    } catch {
      return this.unreadable();
    } finally {
      this.ancestors.pop();
    }
  }

  private contents(value: object): Json | undefined {
    if (Array.isArray(value) || value instanceof Set) return this.items(value);
    if (value instanceof Error) {
      const keys = new Set(["name", "message", ...Object.keys(value), "cause", "errors"]);
      return this.members(value, keys);
    }
    if (value instanceof Map) {
      const keyedByText = [...value.keys()].every((key) => typeof key === "string");
      return keyedByText ? this.members(Object.fromEntries(value)) : this.items(value);
    }
    if (value instanceof ArrayBuffer) return this.binary(new Uint8Array(value));
    if (ArrayBuffer.isView(value)) return this.binary(value);
    if (value instanceof RegExp) return this.text(String(value));
    if (value instanceof String || value instanceof Number || value instanceof Boolean) {
      return this.copy(value.valueOf());
    }
    if (!("toJSON" in value) || typeof value.toJSON !== "function") return this.members(value);
    const chosen: unknown = value.toJSON();
    return chosen === value ? this.members(value) : this.copy(chosen);
  }

  private binary(view: ArrayBufferView): Json {
    const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
    const oversized = this.oversized(bytes);
    if (oversized) this.spend(VALUE_BYTES_MAX);
    return oversized ?? this.items(Symbol.iterator in view ? (view as Iterable<unknown>) : bytes);
  }

  private items(values: Iterable<unknown>): Json[] {
    const items: Json[] = [];
    for (const value of values) items.push(this.copy(value) ?? null);
    return items;
  }

  private members(source: object, keys: Iterable<string> = Object.keys(source)): JsonObject {
    const object: JsonObject = {};
    let collisions = 0;
    for (const key of keys) {
      const member = this.member(source, key);
      if (member === undefined) continue;
      this.spend(key.length);
      let name = key.toWellFormed();
      // Replacing lone surrogates can make two keys equal.
      while (Object.hasOwn(object, name)) name = `${key.toWellFormed()}#${++collisions}`;
      setMember(object, name, member);
    }
    return object;
  }

  private member(source: object, key: string): Json | undefined {
    try {
      return this.copy((source as Record<string, unknown>)[key]);
    } catch {
      return this.unreadable();
    }
  }

  /**
   * The placeholder for a value whose getter, proxy or `toJSON` threw. If it was the work limit that threw,
   * `spend` throws it again.
   */
  private unreadable(): string {
    this.spend(1);
    return "[unreadable]";
  }

  private spend(work: number): void {
    this.work += work;
    if (this.work > WORK_MAX) throw TOO_MUCH_WORK;
  }
}
