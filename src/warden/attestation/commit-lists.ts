// Finds the records that list commits: a run's own, and the acts with which `lorica apply` made one from a
// draft's files. The records are not verified here.
import * as z from "zod/mini";
import type { Ledger } from "../../ledger/ledger.js";
import { texts } from "../../record/activity.js";
import { type Decoded, type DecodedAs, decode, decodeAs } from "../../record/decode.js";
import { OPERATOR_DOMAIN, RUN_DOMAIN } from "../../record/envelope.js";
import { COMMIT, type Fields } from "../../record/events.js";
import type { Predicate } from "../../record/proof/attestation.js";

const APPLIED = z.object({
  act: z.literal("applied"),
  runs: texts.check(z.minLength(1)),
  commits: z.array(COMMIT),
});

/** The commits that one record lists. */
export interface CommitList extends Omit<Fields<"run/commits">, "workTree"> {
  readonly sequence: number;
  readonly production: Predicate["production"];
  /** The run that made the commits, or the runs whose files they hold. */
  readonly runs: readonly string[];
  readonly workTree?: string;
}

/** A run with its MCP servers' runs, or all the runs of one draft. */
export interface RunGroup {
  /** Newest first. */
  readonly openings: readonly DecodedAs<"run/open">[];
  readonly isDraft: boolean;
  /** Oldest first. */
  readonly lists: readonly CommitList[];
}

export function commitListIn(event: Decoded): CommitList | undefined {
  const { sequence } = event.record;
  if (event.kind === "run/commits" && event.run) {
    const { workTree, commits, omitted, uncertain, incomplete } = event;
    return {
      sequence,
      production: "committed",
      runs: [event.run],
      workTree,
      commits,
      omitted,
      uncertain,
      incomplete,
    };
  }
  const applied = event.kind === "operator" ? APPLIED.safeParse(event.act?.statement).data : undefined;
  return applied && { sequence, production: "assembled", runs: applied.runs, commits: applied.commits };
}

/** Yields the agent's groups of runs, newest first, or only the group of the run with the id `wanted`. */
export async function* readRunGroups(ledger: Ledger, wanted?: string): AsyncIterable<RunGroup> {
  const assembled = await readLists(ledger, { domain: OPERATOR_DOMAIN });
  for (const openings of await groupOpenings(ledger)) {
    const ids = openings.map(({ record }) => record.id);
    if (wanted && !ids.includes(wanted)) continue;
    const lists = assembled.filter(({ runs }) => runs.some((run) => ids.includes(run)));
    for (const session of ids)
      lists.push(...(await readLists(ledger, { session, domain: RUN_DOMAIN, type: "system" })));
    const isDraft = openings.some((opening) => opening.draft);
    yield { openings, isDraft, lists: lists.sort((a, b) => a.sequence - b.sequence) };
  }
}

async function readLists(ledger: Ledger, query: Parameters<Ledger["read"]>[0]): Promise<CommitList[]> {
  const lists: CommitList[] = [];
  for await (const { record } of ledger.read(query)) {
    const list = commitListIn(decode(record));
    if (list) lists.push(list);
  }
  return lists;
}

async function groupOpenings(ledger: Ledger): Promise<DecodedAs<"run/open">[][]> {
  const openings = new Map<string, DecodedAs<"run/open">>();
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow", newestFirst: true })) {
    const opening = decodeAs(record, "run/open");
    if (opening) openings.set(record.id, opening);
  }
  const groups = new Map<string, DecodedAs<"run/open">[]>();
  for (const opening of openings.values()) {
    const main = openings.get(opening.server?.of ?? "") ?? opening;
    const key = main.draft?.id ?? main.record.id;
    groups.set(key, [...(groups.get(key) ?? []), opening]);
  }
  return [...groups.values()];
}
