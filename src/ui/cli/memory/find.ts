// `lorica memory search` and `recall`.
import { existsSync } from "node:fs";
import type { Hit } from "../../../memory/model.js";
import { chooseHits, type RecallOptions } from "../../../memory/recall.js";
import type { Vault } from "../../../memory/vault.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { parseNumber } from "../arguments/numbers.js";
import { localDay, parseTimeFlag } from "../arguments/times.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { resolveDid } from "./documents.js";
import { type MemoryFlags, withVault } from "./open.js";

const SHOWN_CHARACTERS_MAX = 400;

interface Flags
  extends MemoryFlags,
    Pick<RecallOptions, "session" | "from" | "role" | "name" | "history" | "format"> {
  readonly limit?: string;
  readonly minScore?: string;
  readonly tokens?: string;
  readonly since?: string;
  readonly until?: string;
}

export async function search(words: string[], flags: Flags): Promise<void> {
  const options = await parseSearchFlags(flags);
  const hits = await queryVault(flags, (vault) => vault.search(words.join(" "), options));
  if (flags.json) printJson(hits);
  else if (hits.length === 0) printNote("Nothing found.");
  else print(...hits.flatMap(describe));
}

export async function recall(words: string[], flags: Flags): Promise<void> {
  const [query, options] = [words.join(" "), await parseSearchFlags(flags)];
  if (flags.json)
    return printJson(
      chooseHits(await queryVault(flags, (vault) => vault.recallCandidates(query, options)), options),
    );
  const text = await queryVault(flags, (vault) => vault.recall(query, options));
  if (text === "") printNote("Nothing found that fits.");
  else print(...text.split("\n"));
}

function queryVault<Result>(flags: Flags, runQuery: (vault: Vault) => Promise<Result>): Promise<Result> {
  return withVault(flags, async (vault) => {
    const result = await runQuery(vault);
    if (!flags.json) warnIfUnknownAgent(flags.agent);
    if (!vault.embeddings)
      printNote("Search is lexical, by words alone. To find by meaning too: lorica memory setup");
    return result;
  });
}

function describe({ score, time, name, role, content, cid, session, from }: Hit): string[] {
  const text = content.replace(/\s+/g, " ");
  const shown =
    text.length > SHOWN_CHARACTERS_MAX ? `${text.slice(0, SHOWN_CHARACTERS_MAX).toWellFormed()}…` : text;
  return [
    `${score.toFixed(2)}  ${from ? `(untrusted: shared by ${from.id}) ` : ""}${name ?? role}: ${shown}`,
    `      ${[localDay(Date.parse(time)), session, cid].filter(Boolean).join("  ")}`,
  ];
}

async function parseSearchFlags({
  session,
  from,
  role,
  name,
  history,
  format,
  ...flags
}: Flags): Promise<RecallOptions> {
  return {
    session,
    from: from && existsSync(from) ? await resolveDid(from) : from,
    role,
    name,
    history,
    format,
    limit: parseNumber("--limit", flags.limit),
    minScore: parseNumber("--min-score", flags.minScore),
    tokens: parseNumber("--tokens", flags.tokens),
    since: flags.since === undefined ? undefined : parseTimeFlag("--since", flags.since),
    until: flags.until === undefined ? undefined : parseTimeFlag("--until", flags.until),
  };
}
