// The schema of every act, that is, of everything that can happen in a society. Acts are signed and stored.
import { z } from "zod";

const CREDITS_MAX = 1e12;

const credits = z.int().min(0).max(CREDITS_MAX);
const amount = credits.min(1);
const name = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use up to 64 letters, digits, dots, dashes and underscores");
const text = (most: number): z.ZodString => z.string().min(1).max(most);
const hex = z.string().regex(/^[0-9a-f]{64}$/);
const member = z.string().regex(/^did:key:z\w{1,100}$/);
/** A contract, commit or proposal is identified by the sequence number of the record that made it. */
const sequence = z.int().min(0);
const fileName = z
  .string()
  .regex(
    /^[^./\\\p{Cc}][^/\\\p{Cc}]{0,99}$/u,
    "a file name has up to 100 characters, and does not start with a dot",
  );
const files = z.array(z.strictObject({ name: fileName, hash: hex })).max(32);
const role = z.strictObject({ role: name, member, pay: amount, delivers: z.array(fileName).min(1).max(32) });

function act<Type extends string, Fields extends z.ZodRawShape>(
  type: Type,
  fields: Fields,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Fields, z.core.$strict> {
  return z.strictObject({ type: z.literal(type), ...fields }) as never;
}

export const ACT = z.discriminatedUnion("type", [
  act("found", {
    name,
    key: hex,
    supply: amount,
    endowment: credits,
    quorum: z.int().min(1),
    trust: z.int().min(1),
  }),
  act("admit", { name, member, key: hex, receipt: text(1_000_000) }),
  act("pay", { to: member, amount }),
  act("spend", { inference: credits, learning: credits }),
  act("retire", {}),
  act("condemn", { member }),
  act("generation", {}),

  act("firm", { name, members: z.array(member).min(1).max(100) }),
  act("contract", {
    firm: name,
    title: text(200),
    roles: z.array(role).min(1).max(32),
    command: text(2000).regex(/\S/),
    files,
    generations: z.int().min(1).max(1000),
  }),
  act("commit", { contract: sequence, files: files.min(1), lessons: z.array(text(400)).max(8) }),
  act("verdict", {
    contract: sequence,
    commits: z.array(sequence).max(32),
    passed: z.boolean(),
    code: z.int(),
    run: z.uuid(),
    vouches: z.boolean(),
  }),
  act("feedback", { contract: sequence, about: member, score: z.literal([1, -1]) }),

  act("publish", { asset: hex, kind: z.enum(["rules", "file"]), name: text(200), royalty: credits }),
  act("use", { asset: hex }),
  act("bid", { asset: hex, amount }),

  act("propose", {
    pairs: z.array(z.strictObject({ blocked: text(1000), harmless: text(1000) })).max(200),
    tools: z.array(z.string().regex(/^[\w.:/-]{1,200}$/)).max(50),
    assets: z.array(hex).max(200),
    members: z.array(member).max(200),
  }),
  act("back", { proposal: sequence }),
]);

export type Act = z.infer<typeof ACT>;
export type ActOf<Type extends Act["type"]> = Extract<Act, { type: Type }>;
export type NamedFile = ActOf<"commit">["files"][number];
