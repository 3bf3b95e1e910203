// Compiled against each version of the AI SDK: wrapping must keep the types that its user had.
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { dynamicTool, generateText, streamText, ToolLoopAgent, tool, wrapLanguageModel } from "ai";
import { createLorica } from "lorica/ai";
import { z } from "zod";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

const lorica = createLorica({ agent: "helper" });
const plainModel = createOpenAICompatible({ name: "local", baseURL: "http://127.0.0.1" })("gpt");
const plainTools = {
  weather: tool({ inputSchema: z.object({ city: z.string() }), execute: async () => ({ degrees: 20 }) }),
  ask: tool({ inputSchema: z.object({ question: z.string() }), outputSchema: z.string() }),
  any: dynamicTool({ inputSchema: z.object({}), execute: async () => 1 }),
};

const model = lorica.model(plainModel, { memory: { session: "one" } });
const tools = lorica.tools(plainTools, {
  effects: {
    weather(input) {
      true satisfies Same<typeof input, { city: string }>;
      return { hosts: [`${input.city}.example.test`] };
    },
  },
});
true satisfies Same<typeof model, typeof plainModel>;
true satisfies Same<typeof tools, typeof plainTools>;

const { staticToolResults } = await generateText({ model, tools, prompt: "hi" });
for (const result of staticToolResults)
  if (result.toolName === "weather") result.output.degrees satisfies number;

const mcp = await createMCPClient({ transport: { type: "http", url: "http://127.0.0.1" } });
const mcpTools = await mcp.tools();
const gatedMcpTools = lorica.tools(mcpTools);
true satisfies Same<typeof gatedMcpTools, typeof mcpTools>;
streamText({
  model: wrapLanguageModel({ model, middleware: [] }),
  tools: lorica.tools(plainTools),
  prompt: "hi",
});
new ToolLoopAgent({ model: lorica.model(wrapLanguageModel({ model: plainModel, middleware: [] })), tools });

// @ts-expect-error: a model's name cannot be wrapped
lorica.model("openai/gpt");
// @ts-expect-error: there is no such tool
lorica.tools(plainTools, { effects: { whether: () => ({}) } });
// @ts-expect-error: a session that may be missing
lorica.model(plainModel, { memory: { session: undefined } });
