import { count, formatThousands } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { requireHttpUrl } from "../../../ledger/anchors/http.js";
import { readWallet } from "../../../ledger/keys/wallet.js";
import { readMemories } from "../../../memory/import/files.js";
import { addUnlessKnown, type PreparedMemory } from "../../../memory/import/importer.js";
import type { Vault } from "../../../memory/vault.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { readDocuments, resolveDid } from "./documents.js";
import { type MemoryFlags, requireMemory, withVault } from "./open.js";
import { countMemories } from "./phrases.js";

interface Flags extends MemoryFlags {
  readonly token?: string;
  readonly from?: string;
  readonly aegis?: string | true;
  readonly wallet?: string;
  readonly ipfs?: string[];
  readonly cid?: string[];
  readonly partial?: boolean;
}

interface Counts {
  readonly added: number;
  readonly known: number;
  readonly profiles?: number;
}

export async function importMemories(paths: string[], flags: Flags): Promise<void> {
  if ([paths[0], flags.token, flags.aegis].filter(Boolean).length !== 1)
    throw new LoricaError("USAGE", "say what to import", "give files, or --token, or --aegis");
  const counts: Counts = await (flags.token
    ? fromTokens(flags.token, flags)
    : flags.aegis
      ? fromAegis(flags)
      : fromFiles(paths, flags));
  if (flags.json) return printJson(counts);
  const profiles = counts.profiles ? ` and ${count(counts.profiles, "profile version")}` : "";
  print(
    `Imported ${countMemories(counts.added)}${profiles}${counts.known > 0 ? `, and skipped ${formatThousands(counts.known)} that the vault already had` : ""}.`,
  );
}

async function fromFiles(paths: string[], flags: Flags): Promise<Counts> {
  const prepared = await readMemories(paths);
  return withVault(flags, (vault) => addAll(vault, prepared));
}

async function fromTokens(path: string, flags: Flags): Promise<Counts> {
  const { openToken } = await import("../../../memory/share/tokens.js");
  const { loadVaultIdentity } = await import("../../../memory/custody/identity.js");
  const tokens = await readDocuments(path);
  const sender = flags.from === undefined ? undefined : await resolveDid(flags.from);
  await requireMemory(flags);
  return withVault(flags, async (vault) => {
    const identity = await loadVaultIdentity(vault.records);
    const prepared = tokens.map((token) => openToken(identity, token, sender));
    for (const id of new Set(prepared.map(({ from }) => from?.id)))
      printNote(`Signed by ${id}. Recall marks its text as untrusted.`);
    return addAll(vault, prepared);
  });
}

async function fromAegis({
  aegis,
  wallet,
  ipfs = [],
  cid: heads = [],
  partial = false,
  ...flags
}: Flags): Promise<Counts> {
  if (!wallet)
    throw new LoricaError(
      "USAGE",
      "--aegis needs --wallet, the file of the wallet that wrote those memories",
    );
  const { importAegis } = await import("../../../memory/aegis/import.js");
  const source = {
    folder: aegis === true ? undefined : aegis,
    wallet: readWallet(wallet),
    ipfs: ipfs.map((url) => requireHttpUrl(url, "--ipfs")),
    heads,
  };
  const result = await withVault(flags, (vault) =>
    withProgress(true, (onProgress) => importAegis(vault, source, partial, onProgress)),
  );
  printNote(...result.troubles.map((trouble) => `lorica: skipped ${trouble}`));
  return result;
}

function addAll(vault: Vault, prepared: readonly PreparedMemory[]): Promise<Counts> {
  return withProgress(true, (onProgress) => addUnlessKnown(vault, prepared, onProgress));
}
