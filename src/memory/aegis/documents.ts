// Parses AegisMemory's memories and profiles. Each comes as JSON or in AegisMemory's own line format, which
// has no escaping.
import { hash } from "node:crypto";
import { z } from "zod";
import { parseDocument } from "../custody/card.js";
import type { Message } from "../model.js";
import type { ProfileChange } from "../profile/profiles.js";

const MESSAGE_START = /^\[\d\d:\d\d:\d\d\] ([^\s:]+):(?: |$)/m;
/** The sections that can follow the messages, from last to first. */
const TRAILERS = [
  ["anchor: ", /^\S+$/],
  ["metadata:", /^(?:\n {2}.*)*$/],
  ["scores:", /^(?:\n {2}.*)*$/],
  ["tags: ", /^(?:(?:error|success|code|question)(?:, |$))+$/],
] as const;

const MEMORY = z.object({
  schema: z.literal("aegismemory.v1"),
  timestamp: z.string(),
  session_id: z.string().nullish(),
  prev_cid: z.string().nullish(),
  prev_plaintext_sha256: z.string().nullish(),
  plaintext_sha256: z.string().nullish(),
  content: z.object({
    messages: z.array(
      z.object({
        role: z.string(),
        content: z.string(),
        timestamp: z.union([z.string(), z.number()]).nullish(),
      }),
    ),
  }),
});

const PROFILE = z.object({
  created_at: z.string().optional(),
  updated_at: z.string(),
  identity: z.object({
    telegram_id: z.coerce.string(),
    username: z.string(),
    display_name: z.string().nullish(),
  }),
  reputation: z.object({
    score: z.coerce.number(),
    rank: z.coerce.number().nullish(),
    tier: z.string().nullish(),
  }),
  contributions: z
    .array(
      z.object({
        name: z.string(),
        type: z.string().nullish(),
        description: z.string().nullish(),
        score: z.number().nullish(),
        timestamp: z.string().nullish(),
      }),
    )
    .default([]),
  achievements: z.array(z.string()).default([]),
  communities: z.array(z.string()).default([]),
  metadata: z.object({ previous_cid: z.string().nullish() }).optional(),
});

export type AegisDocument = {
  readonly time: string;
  readonly previous: string | undefined;
  readonly hash?: string | undefined;
  readonly previousHash?: string | undefined;
} & (
  | { readonly session: string | undefined; readonly messages: Message[] }
  | { readonly id: string; readonly profile: ProfileChange }
);

export function parseAegis(text: string): AegisDocument {
  if (text.startsWith("@aegismemory")) return parseAegisMemory(parseMemoryLines(text));
  if (text.startsWith("@cyberdyne")) return parseProfile(parseProfileLines(text), text);
  const value = JSON.parse(text);
  if (value?.schema === "cyberdyne_profile_v2") return parseProfile(value, text);
  const memory = parseAegisMemory(value);
  const unhashed = text.replace(`"plaintext_sha256":"${memory.hash}"`, '"plaintext_sha256":null');
  if (hash("sha256", unhashed) !== memory.hash) throw new Error("its text does not match its hash");
  return memory;
}

export function parseAegisMemory(value: unknown): AegisDocument {
  const memory = parseDocument(MEMORY, value, "a memory of AegisMemory");
  return {
    time: memory.timestamp,
    previous: memory.prev_cid ?? undefined,
    hash: memory.plaintext_sha256 ?? undefined,
    previousHash: memory.prev_plaintext_sha256 ?? undefined,
    session: memory.session_id ?? undefined,
    messages: memory.content.messages.map(({ role, content, timestamp }) => ({
      role,
      content,
      time: timestamp ?? memory.timestamp,
    })),
  };
}

function parseProfile(value: unknown, original: string): AegisDocument {
  const { identity, reputation, contributions, achievements, communities, ...rest } = parseDocument(
    PROFILE,
    value,
    "a profile of AegisMemory",
  );
  const fields = {
    created: rest.created_at,
    updated: rest.updated_at,
    name: identity.display_name || identity.username,
    ...reputation,
    rank: reputation.rank || null,
    contributions,
    achievements,
    communities,
    original,
  };
  const profile = JSON.parse(
    JSON.stringify(fields, (_, member) => (member === null || member === "" ? undefined : member)),
  );
  return {
    time: rest.updated_at,
    previous: rest.metadata?.previous_cid ?? undefined,
    id: identity.telegram_id,
    profile,
  };
}

/**
 * Parses a memory in the line format. If the message count does not match, some text looks like the start of
 * a message. The whole body then becomes one message, so that nothing is lost.
 */
function parseMemoryLines(text: string): unknown {
  const [, head = "", ...blocks] = text.split("\n\n");
  const header = parsePairs(head);
  let body = blocks.join("\n\n");
  let count: string | undefined;
  for (const [opening, rest] of TRAILERS) {
    const at = body.lastIndexOf(`\n\n${opening}`);
    const trailer = body.slice(at + 2 + opening.length);
    if (at < 0 || !rest.test(trailer)) continue;
    if (opening === "metadata:") count = parsePairs(trailer).messageCount;
    body = body.slice(0, at);
  }
  const [, ...parts] = body.split(MESSAGE_START);
  const messages = parts.flatMap((role, index) =>
    index % 2 === 0 ? { role, content: parts[index + 1]?.replace(/\n$/, "") } : [],
  );
  return {
    schema: "aegismemory.v1",
    timestamp: header.time,
    session_id: header.session,
    prev_cid: header.prev ?? header.prev_cid,
    prev_plaintext_sha256: header.prev_hash ?? header.prev_sha256,
    plaintext_sha256: header.hash ?? header.sha256,
    content: {
      messages:
        Number(count ?? messages.length) === messages.length
          ? messages
          : [{ role: "transcript", content: body }],
    },
  };
}

function parseProfileLines(text: string): unknown {
  const [head = "", ...sections] = text.split(/^# /m);
  const section = (name: string): string => sections.find((each) => each.startsWith(name)) ?? "";
  const items = (name: string): string[] =>
    Array.from(section(name).matchAll(/^ *- (.+)$/gm), ([, item = ""]) => item);
  const [header, identity] = [parsePairs(head), parsePairs(section("Identity"))];
  return {
    created_at: header.created,
    updated_at: header.updated,
    identity: { telegram_id: identity.telegram, username: identity.username, display_name: identity.display },
    reputation: parsePairs(section("Reputation")),
    contributions: items("Contributions").map((item) => {
      const [, name = item, score] = /^(.*) \((-?[\d.]+) pts\)$/.exec(item) ?? [];
      return { name, score: score && Number(score) };
    }),
    achievements: items("Achievements"),
    communities: items("Communities"),
    metadata: { previous_cid: parsePairs(section("Metadata")).prev },
  };
}

function parsePairs(block: string): Record<string, string | undefined> {
  return Object.fromEntries(
    Array.from(block.matchAll(/^ *(\w+): (.*)$/gm), ([, key, value]) => [key, value]),
  );
}
