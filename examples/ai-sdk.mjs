// One turn of an AI SDK agent whose calls pass Lorica's gate, and which remembers earlier turns.
// Copy it to a project that has Lorica, `ai`, `zod` and `@ai-sdk/openai-compatible`, and set OPENAI_API_KEY:
//   node ai-sdk.mjs "Read notes.txt, then remove it"
// To see a refusal, put `tools: { deny: [remove_file] }` in lorica.yaml. OPENAI_BASE_URL and MODEL select the model.
import { readFile, rm } from "node:fs/promises";
import { basename } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, tool } from "ai";
import { createLorica } from "lorica/ai";
import { z } from "zod";

const { OPENAI_BASE_URL = "https://api.openai.com/v1", OPENAI_API_KEY, MODEL = "gpt-4o-mini" } = process.env;
const openai = createOpenAICompatible({ name: "openai", baseURL: OPENAI_BASE_URL, apiKey: OPENAI_API_KEY });

const inputSchema = z.object({ name: z.string() });
const tools = {
  read_file: tool({
    description: "Read a file in this folder",
    inputSchema,
    execute: ({ name }) => readFile(basename(name), "utf8"),
  }),
  remove_file: tool({
    description: "Remove a file from this folder",
    inputSchema,
    execute: ({ name }) => rm(basename(name)).then(() => "removed"),
  }),
};

const lorica = createLorica();
const { text } = await generateText({
  model: lorica.model(openai(MODEL), { memory: true }),
  tools: lorica.tools(tools),
  stopWhen: stepCountIs(5),
  prompt: process.argv[2] ?? "What do you remember?",
});
console.log(text);
