import { generateWithText } from "../../../schema/servers/generate.js";
import { GenerateError } from "../../../schema/servers/model.js";
import { checkOptions as checkServer } from "../../../schema/servers/options.js";
import type { ServedModel } from "../model.js";
import type { Decider } from "./decider.js";

/** After these the model may do better at its next step. */
const MODELS_FAULTS = ["ANSWER_INVALID", "ANSWER_CUT_OFF", "ANSWER_REFUSED"];

export function servedDecider(model: ServedModel): Decider {
  checkServer({ ...model, schema: true, prompt: "" });
  return {
    name: model.model ?? model.server,
    tokens: undefined,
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
          ...(!MODELS_FAULTS.includes(error.code) && { failure: error }),
        };
      }
    },
    close: async () => {},
  };
}
