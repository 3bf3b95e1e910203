import { z } from "zod";
import { MEMORY_TOOL, READING_TOOLS } from "../../constitution/index.js";
import type { OwnTool } from "../../gate/index.js";
import type { MemoryAccess } from "./access.js";

const label = z.string().min(1).max(256);
const cid = z.string().regex(/^b[a-z2-7]{58}$/);
const time = z.string().max(40).describe("ISO 8601, such as 2026-05-01T09:30:00Z");
const MESSAGE = z.strictObject({
  role: label,
  name: label.optional(),
  time: time.optional(),
  content: z.string(),
});
const FILTERS = { session: label.optional(), since: time.optional(), until: time.optional() };

export function memoryTools(access: MemoryAccess): OwnTool[] {
  return [
    toolOf(
      "add",
      "Remember something for later conversations. Returns the memory's CID.",
      {
        text: z.string().min(1).optional(),
        messages: z.array(MESSAGE).min(1).optional().describe("A whole exchange, in place of text"),
        session: label.optional().describe("The conversation that it belongs to"),
        role: label.optional().describe("Who said it; the default is assistant"),
        name: label.optional(),
        supersedes: cid.optional().describe("The CID of an older memory that this one replaces"),
        expires: time.optional(),
      },
      async ({ text, messages, role = "assistant", name, ...memory }) => {
        if (text && messages) throw new Error("give either text or messages");
        return access.ask("add", { ...memory, messages: messages ?? [{ role, name, content: text ?? "" }] });
      },
    ),
    toolOf(
      "search",
      "Find remembered messages by words and meaning. Returns each with its CID and score, the best first.",
      {
        query: z.string(),
        limit: z.int().min(1).max(50).optional(),
        history: z.boolean().optional().describe("Also what was superseded"),
        ...FILTERS,
      },
      (given) => access.ask("search", given),
    ),
    toolOf(
      "recall",
      "Get the memories most relevant to a query, within a budget of tokens. With no query, the newest.",
      {
        query: z.string().optional(),
        tokens: z.int().min(1).max(100_000).optional(),
        format: z.enum(["text", "json", "toon"]).optional(),
        ...FILTERS,
      },
      (given) => access.ask("recall", given),
    ),
    toolOf(
      "profile",
      "Read a user's profile: score, rank, tier, contributions and achievements.",
      { id: label },
      (given) => access.ask("profile", given),
    ),
    toolOf(
      "forget",
      "Erase memories for good, by their CIDs or else by session. It may wait for an operator's approval.",
      { cids: z.array(cid).min(1).max(1000).optional(), session: label.optional() },
      async ({ cids, session }) => {
        if (cids && session) throw new Error("give either cids or a session");
        return JSON.stringify({ forgotten: await access.forget(cids ?? { session }) });
      },
    ),
  ];
}

function toolOf<Shape extends z.ZodRawShape>(
  key: keyof typeof MEMORY_TOOL,
  description: string,
  shape: Shape,
  call: (args: z.infer<z.ZodObject<Shape>>) => Promise<string>,
): OwnTool {
  const name = MEMORY_TOOL[key];
  const schema = z.strictObject(shape);
  const annotations = {
    readOnlyHint: READING_TOOLS.includes(name),
    destructiveHint: key === "forget",
    openWorldHint: false,
  };
  return {
    tool: {
      name,
      description,
      annotations,
      inputSchema: z.toJSONSchema(schema) as OwnTool["tool"]["inputSchema"],
    },
    isKept: key === "forget",
    check(args) {
      const { error } = schema.safeParse(args);
      return error && z.prettifyError(error).replace(/\s+/g, " ").slice(0, 500);
    },
    call: (args) => call(schema.parse(args)),
  };
}
