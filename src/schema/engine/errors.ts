import { LoricaError } from "../../base/errors.js";

type SchemaErrorReason = "malformed" | "unsupported" | "contradictory" | "too-large";

/**
 * Locates a keyword in a schema. `path` is the JSON Pointer, starting with `#`, of the object that holds it.
 */
export interface SchemaLocation {
  readonly path: string;
  readonly keyword: string;
}

export const ROOT_LOCATION: SchemaLocation = { path: "#", keyword: "" };

const QUOTED_CHARACTERS_MAX = 200;
const DEFAULT_HINTS: Record<SchemaErrorReason, string> = {
  malformed: "correct the schema",
  unsupported: "express it differently, or remove it and check it after decoding",
  contradictory: "loosen one of the constraints there",
  "too-large": "simplify the schema, or split it",
};

/** Explains why a schema cannot be compiled, and names the keyword at fault. */
export class SchemaError extends LoricaError {
  readonly keyword: string;
  readonly path: string;

  constructor(
    readonly reason: SchemaErrorReason,
    { path, keyword }: SchemaLocation,
    problem: string,
    hint: string = DEFAULT_HINTS[reason],
  ) {
    super("SCHEMA_UNSUPPORTED", `${keyword || "the schema"} at ${escapeForMessage(path)} ${problem}`, hint);
    this.keyword = keyword;
    this.path = path;
  }
}

/** Shortens untrusted text and escapes its control characters, so that an error message can quote it. */
export function escapeForMessage(text: string): string {
  const cut =
    text.length > QUOTED_CHARACTERS_MAX
      ? `${text.slice(0, QUOTED_CHARACTERS_MAX / 2)}…${text.slice(-QUOTED_CHARACTERS_MAX / 2)}`
      : text;
  return cut.replace(/[\p{Cc}\p{Cf}]/gu, (control) => `\\u{${control.codePointAt(0)?.toString(16)}}`);
}

export function appendToPointer(parent: string, key: string | number): string {
  const name = String(key);
  return `${parent}/${/[~/]/.test(name) ? name.replaceAll("~", "~0").replaceAll("/", "~1") : name}`;
}
