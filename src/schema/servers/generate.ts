import { errorMessage, LoricaError } from "../../base/errors.js";
import { compileValidator, type Validator } from "../../policy/tools/argument-schemas.js";
import { parseSchema } from "../engine/parse.js";
import { SchemaEmbedder } from "../portable/embed.js";
import { type SchemaObject, withDefinitions } from "../portable/schema.js";
import { checkAnswer } from "./answers.js";
import { ServerConversation } from "./conversation.js";
import { parseGenerateOptions } from "./options.js";
import type { ChatMessage, Generated, GenerateOptions } from "./types.js";

/** Limits how much of an invalid answer, and of its error, is sent back to the model. */
const ECHO_CHARACTERS_MAX = 4000;

/**
 * Asks a model server for a value that satisfies a schema. The answer is always validated here, whatever the
 * server claims to enforce. An invalid answer is sent back with its error, and the model tries again.
 * `Value` is the caller's own, unchecked type for what the schema admits.
 */
export async function generateJson<Value = unknown>(options: GenerateOptions): Promise<Generated<Value>> {
  const { text, ...generated } = await generateWithText<Value>(options);
  return generated;
}

/**
 * Like `generateJson`, but also returns the value as JSON `text` that keeps each number exactly as the model
 * wrote it.
 */
export async function generateWithText<Value>(
  options: GenerateOptions,
): Promise<Generated<Value> & { text: string }> {
  const config = parseGenerateOptions(options);
  const { validate, document } = prepare(parseSchema(options.schema).root);
  const conversation = new ServerConversation(config, config.protocol.variants(document));
  let corrections: ChatMessage[] = [];
  for (let attempts = 1; ; attempts++) {
    const { reply, variant } = await conversation.ask(corrections);
    if (reply.refusal)
      throw conversation.failure("ANSWER_REFUSED", `the model refused: ${conversation.quote(reply.refusal)}`);
    const check = checkAnswer(reply, variant, validate);
    const { usage, rejection } = conversation;
    if ("value" in check)
      return {
        value: check.value as Value,
        text: check.text,
        usage,
        attempts,
        ...(rejection && { rejection }),
      };

    const isCutOff = check.code === "ANSWER_CUT_OFF";
    if (attempts === config.attempts) {
      const problem = `answer ${attempts} of ${attempts} cannot be used: ${conversation.quote(check.fault)}`;
      const hint = isCutOff ? "raise maxTokens" : "describe the schema in the prompt, or raise attempts";
      throw conversation.failure(check.code, problem, hint);
    }
    // Only the last failure is shown, so that the prompt does not grow.
    const advice = `Give ${isCutOff ? "a shorter" : "a corrected"} one, as JSON and nothing else.`;
    corrections = [
      { role: "assistant", content: clipForModel(reply.text) || "(nothing)" },
      { role: "user", content: `That answer cannot be used: ${clipForModel(check.fault)}. ${advice}` },
    ];
  }
}

function clipForModel(text: string): string {
  return text.trim().slice(0, ECHO_CHARACTERS_MAX).toWellFormed();
}

/** Builds the validator from the original schema. Only the copy that goes to the server is rewritten. */
function prepare(schema: unknown): { validate: Validator; document: SchemaObject } {
  try {
    const validate = compileValidator(schema, { assertsFormats: true });
    const embedder = new SchemaEmbedder({ assertsFormats: true });
    const root = embedder.embed(schema);
    if (root === false) throw new Error("it admits no value");
    return { validate, document: withDefinitions(root === true ? {} : root, embedder.definitions) };
  } catch (error) {
    throw new LoricaError(
      "SCHEMA_UNSUPPORTED",
      `the schema cannot be used: ${errorMessage(error)}`,
      undefined,
      { cause: error },
    );
  }
}
