// Builds one JSON Schema for all the tool calls that a constitution can allow, so that a model can be limited
// to them.
import { errorMessage, LoricaError } from "../base/errors.js";
import { withDoubles } from "../base/exact-json.js";
import { resolveAgent, resolveHome } from "../base/home.js";
import { type Constitution, TOOL_NAME } from "../policy/constitution/model.js";
import { matchesAny } from "../policy/constitution/patterns.js";
import { compileArgumentCheck } from "../policy/tools/argument-schemas.js";
import type { ArgumentSchema } from "../policy/tools/cedar-schemas.js";
import { compileToolBanCheck } from "../policy/tools/verdict.js";
import { compileSchema } from "./engine/compile.js";
import { SchemaError } from "./engine/errors.js";
import { parseSchema } from "./engine/parse.js";
import { createVocabulary, type Vocabulary } from "./engine/vocabulary.js";
import { SchemaEmbedder } from "./portable/embed.js";
import { intersect } from "./portable/intersect.js";
import {
  isSchemaObject,
  type PortableSchema,
  type SchemaObject,
  withDefinitions,
} from "./portable/schema.js";

const TOOLS_MAX = 1000;
const DRAFT = "https://json-schema.org/draft/2020-12/schema";

/**
 * A vocabulary of single bytes. Whether a schema can be enforced does not depend on the model, so the
 * smallest one is enough.
 */
let byteVocabulary: Vocabulary | undefined;

/** A tool as MCP lists it, under the name that the gate uses for it. */
export interface ActionTool {
  readonly name: string;
  readonly description?: string | undefined;
  readonly inputSchema: object;
}

export interface ActionOptions {
  /** The constitution's file. The default is the one that a run in the current folder would find. */
  readonly policy?: string | undefined;
  readonly home?: string | undefined;
  readonly agent?: string | undefined;
  /** The agent host that these tools are built into, if its adapter sends them through the gate. */
  readonly host?: string | undefined;
  /** Builds the schema for a model server, and so keeps tools whose schema `compileSchema` refuses. */
  readonly forServer?: boolean | undefined;
}

export interface Actions {
  /** The schema of one call, in the form `{ "name": ..., "arguments": ... }`. */
  readonly schema: Record<string, unknown>;
  /** The tools that were left out because no call to them could pass, each with the rule responsible. */
  readonly omitted: readonly { readonly name: string; readonly rule: string }[];
}

/** An extra restriction on one tool's arguments, such as a learned rule. */
export interface Narrowing {
  readonly tool: string;
  readonly schema: ArgumentSchema;
  /**
   * Decides what happens if no arguments satisfy it: a binding narrowing removes the tool, and any other is
   * skipped.
   */
  readonly isBinding: boolean;
}

export interface NarrowedActions extends Actions {
  /**
   * The narrowings that were not applied, because they conflict with an earlier one or no mask can enforce
   * them.
   */
  readonly skipped: readonly Narrowing[];
}

interface ActionSchemaInputs extends Pick<ActionOptions, "host" | "forServer"> {
  readonly constitution: Constitution;
  readonly agent: string;
  /** In order of priority, highest first. */
  readonly narrowings?: readonly Narrowing[];
  /** An extra action that is always offered, and never goes through the gate. */
  readonly exit?: ActionTool;
}

/**
 * Builds one JSON Schema for the calls that the constitution can allow or hold for approval. It does not
 * replace the gate, which alone applies budgets, levels and the Cedar conditions that read `context`.
 */
export async function actionSchema(
  tools: readonly ActionTool[],
  options: ActionOptions = {},
): Promise<Actions> {
  const home = resolveHome(options.home);
  const flags = { policy: options.policy };
  const agent = resolveAgent(options.agent, home);
  const { loadGoverningConstitution } = await import("../policy/orders/governing.js");
  const constitution = await loadGoverningConstitution({ home, agent, cwd: process.cwd(), flags });
  checkTools(tools);
  const { schema, omitted } = buildActionSchema(tools, { ...options, constitution, agent });
  if (omitted.length === tools.length) throw noToolError(omitted, constitution.sources[0]?.path);
  return { schema, omitted };
}

/**
 * Like `actionSchema`, for a constitution that is already loaded. It also applies narrowings, and may omit
 * every tool.
 */
export function buildActionSchema(tools: readonly ActionTool[], inputs: ActionSchemaInputs): NarrowedActions {
  const { constitution, narrowings = [], exit } = inputs;
  const denial = compileToolBanCheck(constitution, inputs);
  const embedder = new SchemaEmbedder({ assertsFormats: false });
  const calls: SchemaObject[] = [];
  const omitted: { name: string; rule: string }[] = [];
  const skipped: Narrowing[] = [];

  for (const tool of tools) {
    const rule = denial(tool.name);
    const admits = (args: PortableSchema): boolean =>
      args !== false && isCallable(tool, withDefinitions(args as SchemaObject, embedder.definitions), inputs);
    const allowed = rule ? false : buildArgumentSchema(tool, constitution.tools.schemas, embedder);
    if (!admits(allowed)) {
      omitted.push({ name: tool.name, rule: rule ?? "schema" });
      continue;
    }
    const toolNarrowings = narrowings.filter((narrowing) => narrowing.tool === tool.name);
    const args = applyNarrowings(allowed, toolNarrowings, embedder, admits, skipped);
    if (args === false) omitted.push({ name: tool.name, rule: "learned" });
    else calls.push(buildCallSchema(tool, args as SchemaObject));
  }
  if (exit) calls.push(buildCallSchema(exit, exit.inputSchema as SchemaObject));
  return {
    schema: withDefinitions({ $schema: DRAFT, anyOf: calls }, embedder.definitions),
    omitted,
    skipped: skipped,
  };
}

function applyNarrowings(
  allowed: PortableSchema,
  narrowings: readonly Narrowing[],
  embedder: SchemaEmbedder,
  admits: (args: PortableSchema) => boolean,
  skipped: Narrowing[],
): PortableSchema {
  let args = allowed;
  for (const narrowing of narrowings) {
    if (narrowing.schema === false) return false;
    try {
      const next = intersectWith(args, narrowing.schema, embedder);
      if (admits(next)) args = next;
      else if (narrowing.isBinding) return false;
      else skipped.push(narrowing);
    } catch {
      skipped.push(narrowing);
    }
  }
  return args;
}

function intersectWith(args: PortableSchema, schema: unknown, embedder: SchemaEmbedder): PortableSchema {
  const { root } = parseSchema(schema);
  compileArgumentCheck(root); // The gate denies every call under a schema that it cannot read.
  return intersect(args, embedder.embed(root), (name) => embedder.definitions[name]);
}

export function checkTools(tools: readonly ActionTool[]): void {
  const form = 'give a list as MCP does: [{ "name": ..., "description": ..., "inputSchema": {...} }]';
  const invalid = (message: string, hint = form): LoricaError =>
    new LoricaError("TOOLS_INVALID", message, hint);
  if (!Array.isArray(tools) || tools.length === 0)
    throw invalid("there is no list of tools, or an empty one");
  if (tools.length > TOOLS_MAX) throw invalid(`there are more than ${TOOLS_MAX} tools`, "offer fewer");
  const names = new Set<string>();
  for (const [index, tool] of tools.entries()) {
    const name: unknown = tool?.name;
    if (typeof name !== "string") throw invalid(`tool ${index + 1} has no name`);
    if (!TOOL_NAME.test(name))
      throw invalid(
        `${JSON.stringify(name.slice(0, 80))} is not a tool's name`,
        "use up to 200 letters, digits and _ . : / -",
      );
    if (names.has(name))
      throw invalid(`two tools are named ${name}`, "put each server's name first: SERVER__TOOL");
    if (!isSchemaObject(tool.inputSchema)) throw invalid(`tool ${name} has no inputSchema`);
    names.add(name);
  }
}

/** Intersects the tool's own schema with every schema that the constitution has for it. */
function buildArgumentSchema(
  { name, inputSchema }: ActionTool,
  policySchemas: Readonly<Record<string, unknown>>,
  embedder: SchemaEmbedder,
): SchemaObject | false {
  const sources = Object.entries(policySchemas)
    .filter(([pattern]) => matchesAny([pattern], name))
    .map(([pattern, schema]) => [`tools.schemas: ${pattern}`, schema] as const);
  let args: PortableSchema = { type: "object" };
  for (const [source, schema] of [["its inputSchema", inputSchema] as const, ...sources]) {
    try {
      args = intersectWith(args, withDoubles(schema), embedder);
    } catch (error) {
      const message = `tool ${name}: ${source} cannot be used: ${errorMessage(error)}`;
      throw new LoricaError("SCHEMA_UNSUPPORTED", message, "fix it, or leave the tool out", {
        cause: error,
      });
    }
  }
  return args as SchemaObject | false;
}

/** Throws the error that `compileSchema` would throw for this schema, if any. */
export function checkEnforceable(schema: unknown): void {
  byteVocabulary ??= createVocabulary({
    tokens: [...Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte)), new Uint8Array()],
    eos: [256],
  });
  compileSchema(schema, byteVocabulary);
}

/**
 * Returns false if no arguments satisfy the schema. Each tool is compiled separately, so that an error can
 * name it.
 */
function isCallable({ name }: ActionTool, args: SchemaObject, { forServer }: ActionSchemaInputs): boolean {
  try {
    checkEnforceable(args);
    return true;
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    if (error.reason === "contradictory") return false;
    if (forServer) return true;
    const hint = "leave the tool out, or build the schema for a model server with forServer or --for-server";
    throw new LoricaError(error.code, `tool ${name}: ${error.message}`, hint, { cause: error });
  }
}

function buildCallSchema({ name, description }: ActionTool, args: SchemaObject): SchemaObject {
  return {
    ...(typeof description === "string" && { description }),
    type: "object",
    properties: { name: { type: "string", const: name }, arguments: args },
    required: ["name", "arguments"],
    additionalProperties: false,
  };
}

function noToolError(omitted: Actions["omitted"], policy: string | undefined): LoricaError {
  const examples = omitted.slice(0, 3).map(({ name, rule }) => `${name} (${rule})`);
  return new LoricaError(
    "TOOLS_DENIED",
    `no call of any tool could pass: ${examples.join(", ")}${omitted.length > 3 ? ", and more" : ""}`,
    policy
      ? `list a tool under tools.allow in ${policy}`
      : "no lorica.yaml was found; `lorica init` writes one",
  );
}
