// Validates the messages that arrive on the uplink. It is imported on the first connection, because zod is
// slow to load.
import { z } from "zod";
import { isContainer, parseExact, withDoubles } from "../../base/exact-json.js";
import { TOOL_NAME } from "../../policy/constitution/model.js";
import { type FromAgent, MEMORY_OPERATIONS } from "../client/protocol.js";
import { HOST_NAME } from "../gate/proposal.js";

const id = z.int().nonnegative();
const word = z.string().max(32_768);
const reason = z.string().optional();
const host = z.string().regex(HOST_NAME).optional();
const tokens = z.int().nonnegative();
const tokenCounts = z.strictObject({
  input: tokens,
  output: tokens,
  cacheRead: tokens.optional(),
  cacheWrite: tokens.optional(),
  cacheWriteHour: tokens.optional(),
});
const usage = tokenCounts.extend({
  audioInput: tokens.optional(),
  audioCacheRead: tokens.optional(),
  audioOutput: tokens.optional(),
  imageOutput: tokens.optional(),
  searches: tokens.optional(),
  fileSearches: tokens.optional(),
  tier: z
    .string()
    .regex(/^[a-z_]{1,20}$/)
    .optional(),
  iterations: z
    .array(tokenCounts.extend({ model: z.string().max(200).optional() }))
    .max(32)
    .optional(),
  estimated: z.literal(true).optional(),
});
const few = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> => z.array(item).max(64);

const MESSAGE = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("proposal"),
    id,
    host,
    tool: z
      .string()
      .regex(TOOL_NAME)
      .refine((tool) => !tool.startsWith("lorica__"), "names that start with lorica__ are the warden's own"),
    arguments: z.record(z.string(), z.unknown()).optional(),
    reason,
    effects: z
      .strictObject({
        commands: few(z.union([word, z.array(word).max(1024)])).optional(),
        paths: few(
          z
            .string()
            .max(4096)
            .regex(/^[^\0]+$/),
        ).optional(),
        hosts: few(z.string().max(260)).optional(),
      })
      .optional(),
  }),
  z.strictObject({ type: z.literal("model"), id, host, model: z.string().min(1), prompt: z.unknown() }),
  z.strictObject({
    type: z.literal("memory"),
    id,
    operation: z.enum(MEMORY_OPERATIONS),
    arguments: z.record(z.string(), z.unknown()),
  }),
  z.strictObject({
    type: z.literal("result"),
    id,
    call: z.uuid(),
    ok: z.boolean().nullable(),
    result: z.unknown().optional(),
    screen: z.enum(["whole", "cut"]).optional(),
    usage: usage.optional(),
  }),
  z.strictObject({ type: z.literal("heartbeat"), nonce: word, answer: word }),
  z.strictObject({ type: z.literal("plea"), id, text: z.string().max(4000) }),
  z
    .strictObject({
      type: z.literal("forget"),
      id,
      calls: few(z.uuid()).optional(),
      memories: few(z.string().regex(/^b[a-z2-7]{58}$/)).optional(),
      reason,
    })
    .refine(({ calls = [], memories = [] }) => calls.length + memories.length > 0, "name calls or memories"),
]);

export interface MalformedMessage {
  readonly type: "malformed";
  readonly id: number | undefined;
  readonly fault: string;
}

export function parseUplinkMessage(line: string): FromAgent | MalformedMessage {
  let given: { id?: unknown } | null;
  try {
    given = withPlainCounts(parseExact(line));
  } catch {
    return { type: "malformed", id: undefined, fault: "this line is not JSON" };
  }
  const { data, error } = MESSAGE.safeParse(given);
  const [issue] = error?.issues ?? [];
  const fault = `${issue?.path.join(".") || "the message"}: ${issue?.message}`.slice(0, 300);
  return data ?? { type: "malformed", id: id.safeParse(given?.id).data, fault };
}

/**
 * Converts the protocol's own counts to plain numbers, since some languages write them as `1.0`. Other
 * numbers keep their exact text.
 */
function withPlainCounts(message: Record<string, unknown> | null): Record<string, unknown> | null {
  if (!isContainer(message)) return message;
  for (const name of ["id", "usage"]) if (name in message) message[name] = withDoubles(message[name]);
  return message;
}
