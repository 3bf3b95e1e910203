// Teaching and learning between members. A learned rule takes effect only after a trial or the owner's
// approval.

import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import type { AgentKnowledge } from "../../memory/rules/agent-knowledge.js";
import { RULES_MAX } from "../../memory/rules/bounds.js";
import { deriveRuleId, SCHEMA_CHARACTERS_MAX } from "../../memory/rules/edits.js";
import { type NewRule, RULE_CHARACTERS_MAX, type Rule } from "../../memory/rules/model.js";
import { verifiedTrace } from "../loop/task-memory.js";
import { findAsset } from "./assets.js";
import { firmOf } from "./machine/firms.js";
import { assetOf } from "./machine/market.js";
import { type Asset, refuseAct, type SocietyState } from "./machine/state.js";
import { findMember, recordTerminations } from "./membership.js";
import type { ActSigner } from "./replay.js";
import type { Society } from "./society.js";

const PACK_BYTES_MAX = 4 << 20;

/**
 * A rule pack. It holds no compacted wordings, so the owner reviews exactly the text that the model would
 * read.
 */
const PACK = z.strictObject({
  format: z.literal("lorica-rules"),
  version: z.literal(1),
  author: z.string(),
  rules: z
    .array(
      z.strictObject({
        text: z.string().min(1).max(RULE_CHARACTERS_MAX),
        tool: z.string().max(200).optional(),
        schema: z
          .union([z.literal(false), z.record(z.string(), z.unknown())])
          .refine((schema) => JSON.stringify(schema).length <= SCHEMA_CHARACTERS_MAX)
          .optional(),
      }),
    )
    .max(2 * RULES_MAX),
});

export interface TeachingMaterial {
  readonly rules: readonly Rule[];
  /** Summaries of verified tasks. One that is too long to be a rule is left out. */
  readonly traces: readonly string[];
  readonly royalty: number;
}

/**
 * Publishes a mentor's rules and traces as a rule pack. Resolves to its hash and the number of lessons in it.
 */
export async function publishLessons(
  society: Society,
  mentor: ActSigner,
  teaching: TeachingMaterial,
): Promise<{ asset: string; lessons: number }> {
  const rules = [
    ...teaching.rules
      // Leave out rules by other agents. Republished, they would not be withdrawn if their author were
      // terminated.
      .filter(({ status, author }) => status === "active" && author === undefined)
      .map(({ text, tool, schema }) => ({ text, tool, schema })),
    ...teaching.traces
      .map((trace) => ({ text: `This worked. ${trace}` }))
      .filter(({ text }) => text.length <= RULE_CHARACTERS_MAX),
  ];
  if (rules.length === 0) refuseAct("this agent has no rules or traces to teach");
  const pack = PACK.parse({ format: "lorica-rules", version: 1, author: mentor.id, rules });
  const offer = { name: `lessons: ${rules.length}`, open: () => [Buffer.from(JSON.stringify(pack))] };
  const asset = await society.publish(mentor, offer, { kind: "rules", royalty: teaching.royalty });
  return { asset, lessons: rules.length };
}

/** Reads what an agent can teach: its rules, and the traces of its latest verified tasks. */
export async function collectMaterial(
  { rulebook, vault }: AgentKnowledge,
  tracesMax: number,
): Promise<Omit<TeachingMaterial, "royalty">> {
  const traces: string[] = [];
  if (tracesMax > 0)
    for await (const memory of vault.list()) {
      const trace = verifiedTrace(memory);
      if (trace !== undefined) traces.push(trace);
    }
  return {
    rules: (await rulebook.read()).rules,
    traces: traces.slice(Math.max(0, traces.length - tracesMax)),
  };
}

/**
 * Adds the rules of a firm or a rule pack to the student's own. Resolves to how many new rules can be admitted
 * by a trial or a review, and how many by a review only.
 */
export async function learnFromOthers(
  society: Society,
  student: ActSigner,
  knowledge: AgentKnowledge,
  source: { readonly firm: string } | { readonly mentorOrPack: string },
): Promise<{ trial: number; review: number }> {
  // Reading first also proves that the vault opens, before any royalty is paid.
  const before = new Set((await knowledge.rulebook.read()).rules.map(({ id }) => id));
  const rules = await ("firm" in source
    ? readFirmRules(society, student, source.firm)
    : buyRulePack(society, student, findPack(society.state, source.mentorOrPack)));
  const added = (await knowledge.teach({ rules })).rules.filter(({ id }) => !before.has(id));
  const review = added.filter(({ status }) => status === "suspect").length;
  return { trial: added.length - review, review };
}

/** Returns the hash of a mentor's latest rule pack, or of the asset whose hash starts with `wanted`. */
function findPack(state: SocietyState, wanted: string): string {
  const mentor = findMember(state, wanted);
  const pack = mentor ? latestPackBy(state, mentor.id) : findAsset(state, wanted);
  if (pack) return pack.asset;
  throw new LoricaError(
    "USAGE",
    `${wanted} has published no rules`,
    `lorica society teach --agent ${wanted}`,
  );
}

/**
 * Buys a rule pack and returns its rules. The royalty is paid only after the pack has been read and
 * validated.
 */
export async function buyRulePack(society: Society, student: ActSigner, hash: string): Promise<NewRule[]> {
  const { kind, author } = assetOf(society.state, hash);
  if (kind !== "rules") refuseAct("that asset is a file, not a rule pack");
  const { data: pack } = PACK.safeParse(
    JSON.parse(String(await readAtMost(society.assets.read(hash), PACK_BYTES_MAX))),
  );
  if (!pack) throw new LoricaError("SOCIETY_ALTERED", "that rule pack is malformed, or from a later Lorica");
  await recordTerminations(society, [author]);
  await society.act(student, { type: "use", asset: hash });
  return pack.rules.map((rule) =>
    toCandidateRule(society.state, { ...rule, author, origin: "mentor", evidence: [`asset ${hash}`] }),
  );
}

export async function readFirmRules(society: Society, member: ActSigner, name: string): Promise<NewRule[]> {
  const { members, rules } = firmOf(society.state, name);
  if (!members.includes(member.id)) refuseAct(`only its members share the rules of the firm ${name}`);
  await recordTerminations(
    society,
    rules.map(({ author }) => author),
  );
  return rules.map(({ text, author, contract }) =>
    toCandidateRule(society.state, { text, author, origin: "firm", evidence: [`contract ${contract}`] }),
  );
}

/** The members whose rules need the owner's review even after a trial: those terminated or blocked. */
export function distrustedMembers({ members, blocked }: SocietyState): string[] {
  return [...members.values()]
    .filter(({ id, isTerminated }) => isTerminated || blocked.has(id))
    .map(({ id }) => id);
}

function toCandidateRule(state: SocietyState, rule: Omit<NewRule, "id"> & { author: string }): NewRule {
  const id = deriveRuleId(JSON.stringify([rule.author, rule.text, rule.tool, rule.schema]));
  return { ...rule, id, status: distrustedMembers(state).includes(rule.author) ? "suspect" : "candidate" };
}

export function latestPackBy({ assets }: SocietyState, mentor: string): Asset | undefined {
  return [...assets.values()].findLast(({ kind, author }) => kind === "rules" && author === mentor);
}
