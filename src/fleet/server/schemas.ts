// The schemas of the routes' requests and responses. They both validate requests and generate the OpenAPI
// description.
import { z } from "zod";
import { POLICY_FILE_BYTES_MAX } from "../../policy/constitution/read.js";
import { CHAIN_NAME, MEMBER_NAME, ROLES, TARGET } from "../../policy/orders/names.js";
import { REPORT_LIMITS } from "../member/api-types.js";

const PAGE_ITEMS = 100;
const PAGE_ITEMS_MAX = 1000;

export const hex = (bytes: number): z.ZodString =>
  z.string().regex(new RegExp(`^[0-9a-f]{${2 * bytes}}$`), `expected ${2 * bytes} hex digits`);
const text = (charactersMax: number): z.ZodString =>
  z
    .string()
    .max(charactersMax)
    .refine((value) => value.isWellFormed(), "it contains an unpaired surrogate");
export const NON_NEGATIVE_INTEGER = z.int().min(0);
export const COUNT_IN_URL = z
  .string()
  .regex(/^\d{1,15}$/, "expected a whole number")
  .transform(Number);
export const LIMIT = COUNT_IN_URL.pipe(z.int().min(1).max(PAGE_ITEMS_MAX))
  .default(PAGE_ITEMS)
  .describe(`From 1 to ${PAGE_ITEMS_MAX}. The default is ${PAGE_ITEMS}.`);
export const NAME_CURSOR = z
  .string()
  .regex(/^[\w./-]{1,200}$/)
  .optional()
  .describe("The `next` value of the previous page.");
export const CHAIN = z
  .string()
  .regex(CHAIN_NAME)
  .describe("WARDEN.AGENT, or the name of an agent that writes directly to the database.");
export const MEMBER = z.object({ role: z.enum(ROLES), name: z.string().regex(MEMBER_NAME) });
export const EMPTY_RESPONSE = z.object({});
export const RECORD = z
  .looseObject({ id: z.string(), sequence: NON_NEGATIVE_INTEGER, hash: hex(32) })
  .describe("A sealed Capsule, byte for byte.");
export const QUOTE = z.record(z.string(), z.string());
export const POSITION = z.object({ size: NON_NEGATIVE_INTEGER, head: hex(32).nullable() });
const TIME = z.iso.datetime().nullable();
export const ID = z.string().regex(/^[0-9a-f-]{36}$/);

export function pageSchema(item: z.ZodType): z.ZodType {
  return z.object({
    items: z.array(item),
    next: z.string().nullable().describe("Pass it as `after`. Null on the last page."),
  });
}

export const REPORT = z.strictObject({
  level: z.int().min(0).max(5),
  cause: text(REPORT_LIMITS.characters),
  runs: z
    .array(z.strictObject({ id: ID, command: text(REPORT_LIMITS.characters), confined: z.boolean() }))
    .max(REPORT_LIMITS.runs),
  budget: z.number().min(0).max(1).nullable(),
  trouble: text(REPORT_LIMITS.characters).nullable(),
});

export const CHAIN_SUMMARY = POSITION.extend({
  name: z.string(),
  warden: z.string().nullable(),
  origin: z.string().nullable(),
  report: REPORT.nullable().describe("Self-reported by the machine. The overseer cannot verify it."),
  seen: TIME,
  alarm: z.string().nullable().describe("When and how the machine first offered a conflicting history."),
});

export const MEMBER_SUMMARY = MEMBER.extend({
  removed: z.boolean(),
  seen: TIME,
  in_touch: z.boolean(),
  serial: NON_NEGATIVE_INTEGER,
  key_exchange: z.string().nullable(),
  attested: TIME,
  stored_bytes: NON_NEGATIVE_INTEGER.describe("The bytes that count against the member's quota."),
});

const STATEMENT_FIELDS = {
  target: z.string().regex(TARGET),
  who: text(2048),
  key: hex(32),
  at_ms: NON_NEGATIVE_INTEGER,
};

export const SIGNED_ORDER = z.strictObject({
  statement: z.discriminatedUnion("act", [
    z.strictObject({
      ...STATEMENT_FIELDS,
      act: z.literal("hold"),
      level: z.literal([0, 1, 2, 3, 4, 5]),
      reason: text(500),
      release_within: NON_NEGATIVE_INTEGER.optional(),
    }),
    z.strictObject({ ...STATEMENT_FIELDS, act: z.literal("constitution"), hash: hex(32).nullable() }),
    z.strictObject({
      ...STATEMENT_FIELDS,
      act: z.literal("answer"),
      approve: z.boolean(),
      scope: z.enum(["call", "run"]),
      note: text(500),
      run: ID,
      call: ID,
      subject: text(5000),
      arguments: hex(32),
      policy: hex(32),
    }),
    z.strictObject({
      ...STATEMENT_FIELDS,
      act: z.literal("expect"),
      expectation: z.strictObject({ key: hex(33), code: hex(32), boot: hex(32).optional() }).nullable(),
    }),
  ]),
  signature: hex(64).describe(
    'The Ed25519 signature, by `key`, of "lorica fleet order v1", a newline and the canonical JSON of the statement.',
  ),
});

export const CONSTITUTION_TEXT = text(POLICY_FILE_BYTES_MAX);
export const ERROR_RESPONSE = z.object({
  code: z.string(),
  message: z.string(),
  hint: z.string().optional(),
});
