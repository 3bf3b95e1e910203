// A small local model fills in a tool call. Its tokens are masked so that the output always matches the schema.
// With @huggingface/transformers installed: node schema-model.mjs "Set the bedroom to 19 degrees"
// MODEL names another model, or a folder.
import { AutoModelForCausalLM, AutoTokenizer } from "@huggingface/transformers";
import { schemaLogitsProcessor } from "lorica/schema";

const MODEL = process.env.MODEL ?? "HuggingFaceTB/SmolLM2-135M-Instruct";
const schema = {
  type: "object",
  properties: {
    room: { enum: ["kitchen", "bedroom", "office"] },
    celsius: { type: "integer", minimum: 10, maximum: 30 },
  },
  required: ["room", "celsius"],
  additionalProperties: false,
};

const tokenizer = await AutoTokenizer.from_pretrained(MODEL);
const model = await AutoModelForCausalLM.from_pretrained(MODEL, { dtype: "fp32" });
const content = `${process.argv[2] ?? "Set the bedroom to 19 degrees"}. Answer in JSON, with room and celsius.`;
const inputs = tokenizer.apply_chat_template([{ role: "user", content }], { add_generation_prompt: true });

const processor = schemaLogitsProcessor(schema, { tokenizer, tau: 0.01, maxTokens: 32 });
const output = await model.generate({ ...inputs, max_new_tokens: 32, logits_processor: [processor] });

const [{ text, steps }] = processor.answers(output);
const overruled = steps.filter((step) => step.wasFirstChoiceMasked).length;
console.log(`${text.trim()}\nThe schema overruled the model at ${overruled} of ${steps.length} steps.`);
