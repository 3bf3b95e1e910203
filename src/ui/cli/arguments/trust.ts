// Reads the options that say which keys, checkpoints and anchor services a verification should trust.
import { existsSync } from "node:fs";
import { shellWord } from "../../../base/display.js";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../../../base/home.js";
import { readText } from "../../../base/text.js";
import { readCertificates } from "../../../ledger/anchors/certificates.js";
import { requireHttpUrl } from "../../../ledger/anchors/http.js";
import type { AnchorTrust } from "../../../ledger/anchors/model.js";
import { ownAnchorTrust } from "../../../ledger/anchors/verdict.js";
import { parseOperatorKey } from "../../../ledger/keys/operator.js";
import { parsePublicKey, readKeyring, readPublicKey } from "../../../ledger/keys/trust.js";
import { type ExplainedTrust, type KeySource, resolveTrust } from "../../../ledger/verify/trusted-keys.js";
import { type Checkpoint, NOTE_CHARACTERS_MAX, parseCheckpoint } from "../../../record/proof/checkpoint.js";

export interface TrustFlags {
  readonly pubkey?: string;
  readonly pubkeyFile?: string;
  readonly keyring?: string;
  readonly operatorKey?: readonly string[];
  readonly agent?: string;
}

export interface AnchorFlags {
  readonly tsaCa?: string;
  readonly rpc?: string;
  readonly agent?: string;
}

export async function readTrustFlags(flags: TrustFlags, isOwnChain: boolean): Promise<ExplainedTrust> {
  return resolveTrust({
    home: resolveHome(),
    agent: () => resolveAgent(flags.agent),
    isOwnChain,
    pinnedSigners: await readPinnedSigners(flags),
    pinnedOperators: flags.operatorKey?.map((key) => parseOperatorKey(key, "--operator-key")),
  });
}

/** A Solana node is contacted only if `--rpc` names one, so verification is offline by default. */
export function readAnchorTrustFlags({ tsaCa, rpc, agent }: AnchorFlags, isOwnChain: boolean): AnchorTrust {
  const node = { rpc: rpc === undefined ? undefined : requireHttpUrl(rpc, "--rpc") };
  if (tsaCa !== undefined) return { ...node, ca: readCertificates(tsaCa) };
  return { ...node, ...(isOwnChain && ownAnchorTrust(agentFolder(resolveHome(), resolveAgent(agent)))) };
}

export async function readCheckpoints(paths: readonly string[] = []): Promise<Checkpoint[]> {
  const checkpoints: Checkpoint[] = [];
  for (const path of paths)
    checkpoints.push(parseCheckpointFile(await readText(path, NOTE_CHARACTERS_MAX), path));
  return checkpoints;
}

function parseCheckpointFile(text: string, path: string): Checkpoint {
  try {
    return parseCheckpoint(text);
  } catch (cause) {
    const hint = cause instanceof LoricaError ? cause.hint : undefined;
    throw new LoricaError("CHECKPOINT_INVALID", `cannot read ${path}: ${errorMessage(cause)}`, hint, {
      cause,
    });
  }
}

async function readPinnedSigners({ pubkey, pubkeyFile, keyring }: TrustFlags): Promise<KeySource[]> {
  if (pubkey !== undefined && /[^\da-f]/i.test(pubkey) && existsSync(pubkey))
    throw new LoricaError(
      "USAGE",
      "--pubkey takes the key itself",
      `for a file: --pubkey-file ${shellWord(pubkey)}`,
    );
  const sources: KeySource[] = [];
  if (pubkey !== undefined)
    sources.push([{ keys: [parsePublicKey(pubkey, "--pubkey")] }, "the key that you pinned"]);
  if (pubkeyFile !== undefined)
    sources.push([{ keys: [readPublicKey(pubkeyFile)] }, `the key that you pinned in ${pubkeyFile}`]);
  if (keyring !== undefined)
    sources.push([await readKeyring(keyring), `a key that you pinned in ${keyring}`]);
  return sources;
}
