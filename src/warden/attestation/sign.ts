// Verifies the records of some runs, and signs statements about their commits.
import { LoricaError } from "../../base/errors.js";
import { withSigningKey } from "../../ledger/chain.js";
import { verifyOwnRange } from "../../ledger/verify/own-range.js";
import { decode } from "../../record/decode.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { writeAttestation } from "../../record/proof/attestation.js";
import type { OpenAgent } from "../operator/open-agent.js";
import { type CommitList, commitListIn, type RunGroup } from "./commit-lists.js";
import { RunFacts } from "./run-facts.js";

export interface RunSigner {
  readonly publicKey: string;
  /** Returns an envelope for those of `ids` that the verified record at `sequence` lists. */
  sign(sequence: number, ids: ReadonlySet<string>): Promise<string>;
}

/**
 * Verifies the chain from a group's first record to its last. The group was found through the ledger's indexes,
 * which are not signed, so it only sets that range. Everything that is signed is read again from within it.
 */
export async function verifyRunGroup({ home, name, ledger }: OpenAgent, group: RunGroup): Promise<RunSigner> {
  const ids = new Set(group.openings.map(({ record }) => record.id));
  const sequences = [...group.openings.map(({ record }) => record), ...group.lists].map(
    ({ sequence }) => sequence,
  );
  for (const session of ids)
    sequences.push(...(await ledger.sequences({ session, domain: RUN_DOMAIN, newestFirst: true, limit: 1 })));
  const range = { first: Math.min(...sequences), last: Math.max(...sequences) };

  const facts = new Map<string, RunFacts>();
  const servedRuns = new Map<string, string>();
  const lists = new Map<number, CommitList>();
  let lastHash = "";
  const chain = { home, agent: name };
  const { proof, checkpoint, keys } = await verifyOwnRange(chain, range, (record) => {
    const event = decode(record);
    if (event.kind === "run/open" && ids.has(record.id)) {
      facts.set(record.id, new RunFacts(event));
      if (event.server) servedRuns.set(record.id, event.server.of);
    }
    facts.get(event.run ?? "")?.add(event);
    const list = commitListIn(event);
    if (list) lists.set(record.sequence, list);
    lastHash = record.hash;
  });
  const evidence = { record: { sequence: range.last, hash: lastHash, proof }, checkpoint, keys };
  const { epoch = 0, ed25519: publicKey = "" } = keys.at(-1)?.statement ?? {};

  function damaged(sequence: number): never {
    throw new LoricaError(
      "LEDGER_DAMAGED",
      `record ${sequence} does not match the runs before it`,
      "run lorica verify",
    );
  }
  return {
    publicKey,
    sign(sequence, wanted) {
      const list = lists.get(sequence) ?? damaged(sequence);
      // An MCP server's calls are approved in the run that it serves.
      const runs = list.runs
        .flatMap((id) => [id, ...(servedRuns.has(id) ? [servedRuns.get(id) ?? ""] : [])])
        .map((id) => facts.get(id)?.attested ?? damaged(sequence));
      const predicate = { agent: name, production: list.production, runs, ledger: evidence };
      const commits = list.commits.filter(({ id }) => wanted.has(id));
      return withSigningKey(chain, epoch, (key) => writeAttestation(commits, predicate, key));
    },
  };
}
