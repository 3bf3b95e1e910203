import { generateWithText } from "../../../schema/servers/generate.js";
import { parseGenerateOptions } from "../../../schema/servers/options.js";
import { GenerateError } from "../../../schema/servers/types.js";
import type { ServedModel } from "../model.js";
import type { Decider } from "./decider.js";

/**
 * These errors mean a bad answer, not a broken server, so they count as an invalid step and the task
 * continues.
 */
const BAD_ANSWER_CODES = ["ANSWER_INVALID", "ANSWER_CUT_OFF", "ANSWER_REFUSED"];

/** Asks a model on an HTTP server. Throws at once if the settings are invalid. */
export function servedDecider(model: ServedModel): Decider {
  // Called only to validate the options.
  parseGenerateOptions({ ...model, schema: true, prompt: "" });
  return {
    name: model.model ?? model.server,
    vocabularySize: undefined,
    async decide({ messages, schema, maxTokens, signal }) {
      try {
        const { text, usage } = await generateWithText({
          ...model,
          prompt: messages,
          schema,
          maxTokens,
          signal,
        });
        return { text, usage };
      } catch (error) {
        if (!(error instanceof GenerateError)) throw error;
        return {
          text: "",
          usage: error.usage,
          ...(!BAD_ANSWER_CODES.includes(error.code) && { failure: error }),
        };
      }
    },
    close: async () => {},
  };
}
