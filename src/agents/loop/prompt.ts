// Builds the loop's prompts. The parts that change least come first, so that the model's prompt cache is
// reused.

import { stringifyExact } from "../../base/exact-json.js";
import { escapePromptTags } from "../../memory/prompt-tags.js";
import { isJsonMapping } from "../../policy/constitution/document.js";
import type { ActionTool } from "../../schema/actions.js";
import type { PromptMessage } from "./deciders/decider.js";
import type { Action, Step } from "./model.js";

const REPLY_CHARACTERS_MAX = 8000;
const DESCRIPTION_CHARACTERS_MAX = 1000;
const DEFAULT_CORE = "You carry out the user's task with the tools below, one call at a time.";
const ANSWER_FORMAT = 'Answer with one JSON object and nothing else: {"name": TOOL, "arguments": {...}}.';

/** The built-in tool with which the model ends a task. */
export const FINISH = {
  name: "finish",
  description: "End the task, when it is done or cannot be done.",
  inputSchema: {
    type: "object",
    properties: { answer: { type: "string" } },
    required: ["answer"],
    additionalProperties: false,
  },
} as const satisfies ActionTool;

export const REPLIES = {
  invalid: `That was no call of a tool. ${ANSWER_FORMAT}`,
  repeated: "You have made that very call already, and it was not made again. Do something else, or finish.",
  unknown: "The run ended during this call. It may have taken effect, so it will not be made again.",
  premature: "The task's check fails, so it is not done yet.",
  withheld: "The call was carried out, but Lorica withheld its result.",
  erased: "The call was carried out. Its result is no longer kept.",
} as const;

export interface PromptParts {
  readonly core: string | undefined;
  readonly tools: readonly ActionTool[];
  readonly rules: string;
  readonly memories: string;
  readonly task: string;
  readonly steps: readonly Step[];
}

export function buildPrompt({
  core = DEFAULT_CORE,
  tools,
  rules,
  memories,
  task,
  steps,
}: PromptParts): PromptMessage[] {
  const listing = [`${ANSWER_FORMAT} The tools:`, ...[...tools, FINISH].map(describeTool)].join("\n");
  return [
    { role: "system", content: [core, listing, rules].filter(Boolean).join("\n\n") },
    { role: "user", content: [memories, task].filter(Boolean).join("\n\n") },
    ...steps.flatMap(({ action, outcome, reply, said }): PromptMessage[] => [
      { role: "assistant", content: action ? formatAction(action) : said || "(nothing)" },
      {
        role: "user",
        content: outcome === "done" ? `Result: ${reply}` : outcome === "failed" ? `Error: ${reply}` : reply,
      },
    ]),
  ];
}

/** Writes an action as JSON on one line, with a space after each colon and comma, as models write it. */
export function formatAction({ name, arguments: args }: Action): string {
  return stringifyExact({ name, arguments: args }, undefined, 1).replace(/(,?)\n */g, (_, comma) =>
    comma ? ", " : "",
  );
}

/**
 * Turns a tool's result into text for the model, truncated if it is long. An MCP result gives its text parts.
 */
export function formatResult(result: unknown): string {
  const parts =
    isJsonMapping(result) && Array.isArray(result.content) && result.content.length > 0
      ? result.content
      : [result];
  const text = parts
    .map((part) => (typeof part === "string" ? part : (textOfPart(part) ?? stringifyExact(part))))
    .join("\n");
  const more = text.length - REPLY_CHARACTERS_MAX;
  return escapePromptTags(
    more > 0 ? `${text.slice(0, REPLY_CHARACTERS_MAX)}… (${more} more characters)` : text,
  ).toWellFormed();
}

function textOfPart(part: unknown): string | undefined {
  if (!isJsonMapping(part)) return undefined;
  if (part.type === "text" && typeof part.text === "string") return part.text;
  return typeof part.mimeType === "string" && "data" in part ? "[a picture or a sound]" : undefined;
}

function describeTool({ name, description = "", inputSchema }: ActionTool): string {
  const about = description.slice(0, DESCRIPTION_CHARACTERS_MAX).replace(/\s+/g, " ").toWellFormed();
  return `${name}(${describeParameters(inputSchema)})${about && `: ${about}`}`;
}

/**
 * Describes a tool's parameters. A simple schema is written as a signature, which takes a third of the
 * tokens.
 */
function describeParameters(schema: object): string {
  const { properties = {}, required = [], ...rest } = schema as { properties?: object; required?: string[] };
  const isPlain = Object.keys(rest).every((key) =>
    ["type", "additionalProperties", "$schema", "title"].includes(key),
  );
  if (!isPlain) return stringifyExact(schema);
  return Object.entries(properties)
    .map(([name, member]) => {
      const { type, enum: values, ...others } = Object(member);
      const kind = values?.map((value: unknown) => stringifyExact(value)).join("|") ?? type ?? "any";
      const more = Object.keys(others).length > 0 ? ` ${stringifyExact(others)}` : "";
      return `${name}${required.includes(name) ? "" : "?"}: ${kind}${more}`;
    })
    .join(", ");
}
