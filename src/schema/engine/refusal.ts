import { LoricaError } from "../../base/errors.js";

export type Reason = "malformed" | "unsupported" | "contradictory" | "too-large";

/** Locates a keyword in a schema. `path` is the JSON Pointer, starting with `#`, of the object that holds it. */
export interface Place {
  readonly path: string;
  readonly keyword: string;
}

export const ROOT: Place = { path: "#", keyword: "" };

const SHOWN_MAX = 200;
const HINTS: Record<Reason, string> = {
  malformed: "correct the schema",
  unsupported: "say it another way, or take it out and check it after decoding",
  contradictory: "loosen one of the constraints there",
  "too-large": "simplify the schema, or split it",
};

/** Explains why a schema cannot be compiled, and names the keyword at fault. */
export class SchemaError extends LoricaError {
  readonly keyword: string;
  readonly path: string;

  constructor(
    readonly reason: Reason,
    { path, keyword }: Place,
    problem: string,
    hint: string = HINTS[reason],
  ) {
    super("SCHEMA_UNSUPPORTED", `${keyword || "the schema"} at ${shown(path)} ${problem}`, hint);
    this.keyword = keyword;
    this.path = path;
  }
}

/** Shortens untrusted text and escapes its control characters, so that an error message can quote it. */
export function shown(text: string): string {
  const cut =
    text.length > SHOWN_MAX ? `${text.slice(0, SHOWN_MAX / 2)}…${text.slice(-SHOWN_MAX / 2)}` : text;
  return cut.replace(/[\p{Cc}\p{Cf}]/gu, (control) => `\\u{${control.codePointAt(0)?.toString(16)}}`);
}

export function pathTo(parent: string, key: string | number): string {
  const name = String(key);
  return `${parent}/${/[~/]/.test(name) ? name.replaceAll("~", "~0").replaceAll("/", "~1") : name}`;
}
