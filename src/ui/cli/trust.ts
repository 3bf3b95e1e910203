import { existsSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../../base/home.js";
import { shellWord } from "../../base/words.js";
import { readPublicEpochs } from "../../ledger/keys/identity.js";
import { localOperatorKeys, parseOperatorKey } from "../../ledger/keys/operator.js";
import { parsePublicKey, readKeyring, readPublicKey, readReferenceKeys } from "../../ledger/keys/trust.js";
import type { Trust } from "../../record/proof/signers.js";

export interface TrustFlags {
  readonly pubkey?: string;
  readonly pubkeyFile?: string;
  readonly keyring?: string;
  readonly operatorKey?: readonly string[];
  readonly agent?: string;
}

export interface ExplainedTrust extends Trust {
  /** For each trusted key, why it is trusted. */
  readonly reasons: ReadonlyMap<string, string>;
  /** Whether `operators` are from flags, and not this machine's. */
  readonly areOperatorsPinned?: boolean;
}

function explained(...parts: [Trust, string][]): ExplainedTrust {
  return {
    keys: parts.flatMap(([{ keys }]) => keys),
    mlDsa: parts.find(([{ mlDsa }]) => mlDsa)?.[0].mlDsa,
    reasons: new Map(
      parts.flatMap(([{ keys }, reason]) => keys.map(({ publicKey }) => [publicKey, reason] as const)),
    ),
  };
}

/** Whoever relies on this machine's keys for the chain also relies on its operators'. A stranger's pin says nothing of those. */
export async function trustOf(flags: TrustFlags, isOwnChain: boolean): Promise<ExplainedTrust> {
  const signers = await signersOf(flags, isOwnChain);
  const pinned = flags.operatorKey?.map((key) => parseOperatorKey(key, "--operator-key"));
  if (pinned) return { ...signers, operators: pinned, areOperatorsPinned: true };
  const isLocal = isOwnChain || (flags.pubkey ?? flags.pubkeyFile ?? flags.keyring) === undefined;
  return isLocal ? { ...signers, operators: localOperatorKeys(resolveHome()) } : signers;
}

/** The keys that the flags pin; else the agent's own and, for a source that is not its chain, the reference's. */
async function signersOf(flags: TrustFlags, isOwnChain: boolean): Promise<ExplainedTrust> {
  const { pubkey, pubkeyFile, keyring } = flags;
  const parts: [Trust, string][] = [];
  if (pubkey !== undefined && /[^\da-f]/i.test(pubkey) && existsSync(pubkey))
    throw new LoricaError(
      "USAGE",
      "--pubkey takes the key itself",
      `for a file: --pubkey-file ${shellWord(pubkey)}`,
    );
  if (pubkey !== undefined)
    parts.push([{ keys: [parsePublicKey(pubkey, "--pubkey")] }, "the key that you pinned"]);
  if (pubkeyFile !== undefined)
    parts.push([{ keys: [readPublicKey(pubkeyFile)] }, `the key that you pinned in ${pubkeyFile}`]);
  if (keyring !== undefined) parts.push([await readKeyring(keyring), `a key that you pinned in ${keyring}`]);
  if (parts.length > 0) return explained(...parts);

  const agent = resolveAgent(flags.agent);
  const epochs = readPublicEpochs(agentFolder(resolveHome(), agent));
  const own = (retired: boolean): Trust => ({
    keys: epochs
      .filter((key) => key.retired === retired)
      .map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 })),
  });
  parts.push([own(false), `the key of agent ${agent} on this machine (not pinned)`]);
  // An earlier export rightly ends under a retired key. The agent's own chain never does.
  const warning = "this ends before the handover, so a thief of that key could have written it";
  if (!isOwnChain) parts.push([own(true), `a RETIRED key of agent ${agent} (not pinned): ${warning}`]);
  const reference = isOwnChain ? undefined : await readReferenceKeys();
  if (reference) parts.push([reference, `a key in ${reference.path} (not pinned)`]);
  return explained(...parts);
}
