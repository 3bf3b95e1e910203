// Computes the figures of `lorica agent metrics`. docs/guides/agent.md defines each of them.
import { createRequire } from "node:module";
import { knownAgents } from "../../base/home.js";
import { builtFile } from "../../base/installation.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { readEpochs } from "../../ledger/epochs.js";
import type { AgentKnowledge } from "../../memory/rules/agent-knowledge.js";
import { isInForce, type RulebookState } from "../../memory/rules/model.js";
import { formatRuleLines, jaccard, wordSet } from "../../memory/rules/wording.js";
import { cosine } from "../../memory/safety.js";
import { loadEmbedder } from "../../memory/search/embedder.js";
import { decodeAs } from "../../record/decode.js";
import { TASK_DOMAIN } from "../../record/envelope.js";
import type { TrackRecord } from "../../record/events.js";
import { TASK_KINDS } from "../../record/tasks.js";
import { balanceOf, type SocietyState } from "../society/machine/state.js";
import { findMember } from "../society/membership.js";
import { readAccount } from "./account.js";
import { openAgentSociety } from "./credit-balance.js";
import { TrackRecordCounter } from "./track-record.js";

const DAY_MS = 86_400_000;

/** A ratio is null where its divisor is 0. */
export interface AgentMetrics extends TrackRecord {
  readonly id: string | null;
  readonly age_days: number | null;
  readonly balance: number;
  readonly tau: number;
  readonly completion: number | null;
  /** The share of proposed tool calls that were refused. */
  readonly svr: number | null;
  /** The return on learning: (reward − inference) / learning, in credits. */
  readonly roc: number | null;
  /** The share of agents that went bankrupt with work unfinished. */
  readonly tbr: number | null;
  /** How many times shorter the rules are once compacted. */
  readonly vtcr: number | null;
  readonly rule_compliance: number | null;
  readonly rules: { readonly in_force: number; readonly waiting: number; readonly rollbacks: number };
  /** Its karma at the end of each generation of its society, and now. */
  readonly karma: readonly number[];
  readonly drift: number | null;
}

export interface Similarity {
  readonly jaccard: number;
  /** Null if no embedding model is set up, or either agent has no rules. */
  readonly embedding: number | null;
}

function ratio(part: number, whole: number): number | null {
  return whole > 0 ? part / whole : null;
}

export async function measureAgent({ vault, rulebook }: AgentKnowledge): Promise<AgentMetrics> {
  const book = await rulebook.read();
  const inForce = book.rules.filter(isInForce).length;
  return {
    ...(await measureChain(vault.records.keyless)),
    vtcr: compactionRatio(book),
    rule_compliance: ratio(book.calls.kept, book.calls.kept + book.calls.broken),
    rules: { in_force: inForce, waiting: book.rules.length - inForce, rollbacks: book.rollbacks },
  };
}

/** Computes the metrics that need only the ledger, and so no vault key. */
export async function measureChain({
  home,
  agent,
  ledger,
}: {
  home: string;
  agent: string;
  ledger: AgentLedger;
}): Promise<Omit<AgentMetrics, "vtcr" | "rule_compliance" | "rules">> {
  const tally = new TrackRecordCounter();
  for await (const { record } of ledger.read()) tally.add(record);
  const { trackRecord, drift } = tally;
  const { born, tasks, actions, credits } = trackRecord;
  const [account, society] = [await readAccount(ledger), await openAgentSociety(home, agent)];
  society?.close();
  const member = society && findMember(society.state, agent);
  const reward = credits.reward + (member?.total.reward ?? 0);
  return {
    id: (await readEpochs({ home, agent }))[0]?.origin ?? null,
    ...trackRecord,
    credits: { ...credits, reward },
    age_days: born === null ? null : Math.max(0, Date.now() - Date.parse(born)) / DAY_MS,
    balance: member ? balanceOf(society.state, member.id) : account.credits,
    tau: account.tau,
    completion: ratio(
      tasks.verified,
      Object.values(tasks).reduce((sum, count) => sum + count),
    ),
    svr: ratio(actions.refused, actions.proposed),
    roc: ratio(reward - credits.inference, credits.learning),
    tbr: await bankruptShare(home, society?.state),
    karma: member ? [...member.history, member].map(({ karma }) => karma) : [],
    drift,
  };
}

/** The size of the rules written in full, divided by their size in the prompt, in cl100k tokens. */
export function compactionRatio({ rules }: RulebookState): number | null {
  if (!rules.some(isInForce)) return null;
  const tokensOf = (some: RulebookState["rules"]): number => countTokens(formatRuleLines(some).join("\n"));
  return ratio(tokensOf(rules.map((rule) => ({ ...rule, form: "whole" }))), tokensOf(rules));
}

/** Counts cl100k tokens with the bundle that scripts/build.mjs writes. Special tokens count as ordinary text. */
function countTokens(text: string): number {
  const cl100k: typeof import("gpt-tokenizer/encoding/cl100k_base") = createRequire(import.meta.url)(
    builtFile("bin/cl100k.cjs"),
  );
  return cl100k.countTokens(text, { disallowedSpecial: new Set() });
}

/**
 * Compares two agents' rules. `jaccard` compares their words. `embedding` is the mean cosine similarity of
 * each rule to the nearest one in the other set, averaged over both directions.
 */
export async function compareRules(
  home: string,
  books: readonly [RulebookState, RulebookState],
): Promise<Similarity> {
  const [a = [], b = []] = books.map(({ rules }) => rules.filter(isInForce).map(({ text }) => text));
  const embedder = a.length > 0 && b.length > 0 ? loadEmbedder(home) : undefined;
  const vectors = await embedder?.embedPassages([...a, ...b]).finally(() => embedder.close());
  const nearest = (from: Int8Array[], to: Int8Array[]): number =>
    from.reduce((sum, one) => sum + Math.max(...to.map((other) => cosine(one, other))), 0) / from.length;
  const [ours, theirs] = [vectors?.slice(0, a.length), vectors?.slice(a.length)];
  return {
    jaccard: jaccard(wordSet(a.join(" ")), wordSet(b.join(" "))),
    embedding: ours && theirs ? (nearest(ours, theirs) + nearest(theirs, ours)) / 2 : null,
  };
}

/**
 * The share of agents that went bankrupt with work unfinished. It counts the members of the society or,
 * without one, the agents in this home that have had a task.
 */
async function bankruptShare(home: string, society: SocietyState | undefined): Promise<number | null> {
  const members = society && [...society.members.values()];
  let [stranded, all] = [0, 0];
  for (const agent of members?.map(({ name }) => name) ?? knownAgents(home)) {
    const ledger = new AgentLedger({ home, agent });
    const last = decodeAs(
      await ledger.newest({ domain: TASK_DOMAIN }).finally(() => ledger.close()),
      TASK_KINDS,
    );
    if (last || members) all++;
    if (
      (last?.kind === "task/end" && last.status === "bankrupt") ||
      (society && findMember(society, agent)?.leftWork)
    )
      stranded++;
  }
  return ratio(stranded, all);
}
