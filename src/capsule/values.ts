import { LoricaError } from "../errors.js";
import { type Json, type JsonObject, setMember, Verbatim } from "./canonical.js";

export const RECORD_BYTES_MAX = 8 * 1024 * 1024;
const DEPTH_MAX = 100;
const INTEGER_DIGITS_MAX = 4300; // Python refuses to read a longer integer.

export function recordTooLarge(): LoricaError {
  return new LoricaError(
    "RECORD_TOO_LARGE",
    `a record can hold at most ${RECORD_BYTES_MAX / 1024 / 1024} MiB`,
    "keep large content elsewhere, and record its hash",
  );
}

/** A copy of any value that has a canonical form. Only its size can make this fail. */
export function toJson(value: unknown): Json {
  return new Copier().copy(value) ?? null;
}

class Copier {
  private readonly ancestors: object[] = [];
  /** At most the size of the JSON. It stops a value that shares its parts from unfolding without end. */
  private bytes = 0;

  copy(value: unknown): Json | undefined {
    this.spend(typeof value === "string" ? value.length + 1 : 1);
    switch (typeof value) {
      case "undefined":
      case "boolean":
        return value;
      case "string":
        return value.toWellFormed();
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
        return String(value).toWellFormed();
    }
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
    if (value instanceof ArrayBuffer) return this.items(new Uint8Array(value));
    if (ArrayBuffer.isView(value) && Symbol.iterator in value) return this.items(value as Iterable<unknown>);
    if (value instanceof RegExp) return this.copy(String(value));
    if (value instanceof String || value instanceof Number || value instanceof Boolean) {
      return this.copy(value.valueOf());
    }
    if (!("toJSON" in value) || typeof value.toJSON !== "function") return this.members(value);
    const chosen: unknown = value.toJSON();
    return chosen === value ? this.members(value) : this.copy(chosen);
  }

  private items(values: Iterable<unknown>): Json[] {
    const items: Json[] = [];
    for (const value of values) items.push(this.copy(value) ?? null);
    return items;
  }

  private members(source: object, keys: Iterable<string> = Object.keys(source)): JsonObject {
    const object: JsonObject = {};
    for (const key of keys) {
      const member = this.member(source, key);
      if (member === undefined) continue;
      this.spend(key.length);
      let name = key.toWellFormed();
      // Mending lone surrogates can make two keys equal.
      while (Object.hasOwn(object, name)) name += "\ufffd";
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

  /** Stands in for a value whose getter, proxy or `toJSON` threw. If the size limit threw, it throws again. */
  private unreadable(): string {
    this.spend(1);
    return "[unreadable]";
  }

  private spend(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > RECORD_BYTES_MAX) throw recordTooLarge();
  }
}
