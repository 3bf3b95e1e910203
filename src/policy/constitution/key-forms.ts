import { DURATION, VARIABLE_PATTERN } from "./values.js";

export interface KeyDescription {
  /** `documents` is a mapping whose values are any JSON. */
  form: "value" | "list" | "mapping" | "documents";
  description: string;
  /** As it would be written in YAML. */
  example: string;
  /** The JSON Schema of one value. It catches slips in an editor; the parser has the last word. */
  value: object;
}

export const PATH = { type: ["string", "number", "boolean"], minLength: 1 };
export const VARIABLE = { type: "string", pattern: VARIABLE_PATTERN.source };
export const HOST = {
  type: "string",
  pattern:
    "^(?:(?:\\*\\.)?[^\\s*/@:,]+(?::\\d+)?|\\[[\\da-fA-F:.]+\\](?::\\d+)?|[\\da-fA-F]*:[\\da-fA-F]*:[\\da-fA-F:.]*)$",
};

export const TIME = { type: "string", pattern: DURATION.source };
export const SWITCH = { enum: [true, false, "yes", "no", "on", "off"] };
