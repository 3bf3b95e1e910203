// The schema of a reputation profile, and the claims that can be made about one.
import { z } from "zod";
import { invalidMemoryError } from "../capture.js";

const name = z.string().min(1).max(256);
const listOf = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> => z.array(item).max(500);

const CONTRIBUTION = z.strictObject({
  name,
  type: name.optional(),
  description: z.string().max(10_000).optional(),
  score: z.number().optional(),
  timestamp: name.optional(),
});

export const PROFILE = z.strictObject({
  id: name,
  version: z.int().positive(),
  created: z.iso.datetime(),
  updated: z.iso.datetime(),
  name: name.optional(),
  score: z.number(),
  rank: z.int().positive().optional(),
  tier: name.optional(),
  contributions: listOf(CONTRIBUTION),
  achievements: listOf(name),
  communities: listOf(name),
  /** The text of the AegisMemory document that the profile was imported from. */
  original: z.string().optional(),
});

export type Profile = z.infer<typeof PROFILE>;

const RANKS = [1, 3, 5, 10, 25, 50, 100, 250, 500, 1000];
const SCORES = [
  0,
  ...Array.from({ length: 9 * 12 }, (_, step) => ((step % 9) + 1) * 10 ** Math.floor(step / 9)),
];

/** Parses a claim such as "score > 500", and returns its canonical spelling. */
export function parseClaim(text: string): string {
  const words = text.trim().replace(/^score\s*>\s*/i, "score above ");
  const [, bound, amount] = /^(score above|rank within) +(-?\d+(?:\.\d+)?)$/i.exec(words) ?? [];
  if (bound) return `${bound.toLowerCase()} ${Number(amount)}`;
  const [, about, value] = /^(tier is|achievement) +(.+)$/is.exec(words) ?? [];
  if (about) return `${about.toLowerCase()} ${value}`;
  throw invalidMemoryError(
    `"${words.slice(0, 80)}" is not a statement`,
    'write "score above 500", "rank within 10", "tier is NAME" or "achievement NAME"',
  );
}

export function isTrueOf(profile: Profile, claim: string): boolean {
  const amount = Number(claim.split(" ")[2]);
  if (claim.startsWith("score above ")) return profile.score > amount;
  if (claim.startsWith("rank within ")) return profile.rank !== undefined && profile.rank <= amount;
  return namedClaimsOf(profile).includes(claim);
}

/**
 * Returns the claims that a holder is likely to need: round scores and ranks, the tier, and each achievement.
 */
export function defaultClaims(profile: Profile): string[] {
  const bounds = [
    ...SCORES.map((score) => `score above ${score}`),
    ...RANKS.map((rank) => `rank within ${rank}`),
  ];
  return [...bounds.filter((claim) => isTrueOf(profile, claim)), ...namedClaimsOf(profile)];
}

function namedClaimsOf({ tier, achievements }: Profile): string[] {
  return [
    ...(tier === undefined ? [] : [`tier is ${tier}`]),
    ...achievements.map((each) => `achievement ${each}`),
  ];
}
