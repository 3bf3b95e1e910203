// Decides which keys a verification trusts, and remembers why, so that the result can say so.
import { agentFolder } from "../../base/home.js";
import type { VerifierTrust } from "../../record/proof/signers.js";
import { readPublicEpochs } from "../keys/identity.js";
import { localOperatorKeys } from "../keys/operator.js";
import { readReferenceKeys } from "../keys/trust.js";

export interface ExplainedTrust extends VerifierTrust {
  /** For each trusted public key, why it is trusted. */
  readonly reasons: ReadonlyMap<string, string>;
  /** True if the user supplied `operators`, and false if they are this machine's operator keys. */
  readonly areOperatorsPinned?: boolean;
}

/** Some keys, and the reason for trusting them. */
export type KeySource = readonly [keys: VerifierTrust, reason: string];

interface TrustRequest {
  readonly home: string;
  /** Returns the agent whose keys to use. Called only if no signer is pinned. */
  agent(): string;
  /** True for the agent's live ledger on this machine, and false for a file or another database. */
  readonly isOwnChain: boolean;
  /** Signing keys that the user supplied. If there are any, no other signer is trusted. */
  readonly pinnedSigners?: readonly KeySource[];
  readonly pinnedOperators?: readonly string[] | undefined;
}

/** For the verification levels that check no signatures. */
export const NO_TRUST: ExplainedTrust = { keys: [], reasons: new Map() };

/**
 * Returns the pinned keys, or this machine's keys where none are pinned. This machine's operator keys are used
 * only for its own chain or together with its signing keys: they say nothing about someone else's chain.
 */
export async function resolveTrust(request: TrustRequest): Promise<ExplainedTrust> {
  const { home, isOwnChain, pinnedSigners = [], pinnedOperators } = request;
  const isPinned = pinnedSigners.length > 0;
  const signers = combine(
    isPinned ? pinnedSigners : await readLocalSigners(home, request.agent(), isOwnChain),
  );
  if (pinnedOperators) return { ...signers, operators: pinnedOperators, areOperatorsPinned: true };
  return isOwnChain || !isPinned ? { ...signers, operators: localOperatorKeys(home) } : signers;
}

/** The agent's current key. For any source but its own chain, also its retired keys and qp-capsule's keys. */
async function readLocalSigners(home: string, agent: string, isOwnChain: boolean): Promise<KeySource[]> {
  const epochs = readPublicEpochs(agentFolder(home, agent));
  const own = (retired: boolean): VerifierTrust => ({
    keys: epochs
      .filter((key) => key.retired === retired)
      .map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 })),
  });
  const sources: KeySource[] = [[own(false), `the key of agent ${agent} on this machine (not pinned)`]];
  if (isOwnChain) return sources;

  // An older export can legitimately end under a retired key. The agent's live chain never does.
  const warning = "this ends before the key was rotated, so anyone who stole that key could have written it";
  sources.push([own(true), `a RETIRED key of agent ${agent} (not pinned): ${warning}`]);
  const reference = await readReferenceKeys();
  if (reference) sources.push([reference, `a key in ${reference.path} (not pinned)`]);
  return sources;
}

function combine(sources: readonly KeySource[]): ExplainedTrust {
  return {
    keys: sources.flatMap(([{ keys }]) => keys),
    mlDsa: sources.find(([{ mlDsa }]) => mlDsa)?.[0].mlDsa,
    reasons: new Map(
      sources.flatMap(([{ keys }, reason]) => keys.map(({ publicKey }) => [publicKey, reason] as const)),
    ),
  };
}
