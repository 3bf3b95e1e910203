// Seals every key file in LORICA_HOME to this machine's TPM, and unseals them again. Each file is rewritten
// atomically and can be opened in either form, so after a crash it is enough to repeat the operation.
import { existsSync, statSync } from "node:fs";
import { agentFolder, knownAgents, societyMembershipPath } from "../../base/home.js";
import { applySealingToSigningKeys } from "../../ledger/epochs.js";
import { hasSeal, isSealed, removeSeal, setSealing } from "../../ledger/keys/home-seal.js";
import { identityPath } from "../../ledger/keys/identity.js";
import { applySealingToOperatorKey, operatorPath } from "../../ledger/keys/operator.js";
import { applySealingToFile, isSealedFile } from "../../ledger/keys/secret-file.js";
import { ledgerPath } from "../../ledger/store.js";
import { conformVaultKeys, vaultKeyFiles } from "../../memory/custody/tpm-sealing.js";
import { membershipPath, overseerPath } from "../../policy/orders/fleet-files.js";
import { withAgent } from "./open-agent.js";

/** A vault whose key is not stored in the home, so sealing does not protect it. */
export interface UncoveredVault {
  readonly agent: string;
  readonly openedBy: "key-file" | "passphrase" | "wallet";
}

interface SealingResult {
  /** False if some key file could not be rewritten. */
  readonly isComplete: boolean;
  readonly uncovered: readonly UncoveredVault[];
}

/**
 * Reports a step that failed. The other steps still run, so that one damaged agent does not block the rest.
 */
type OnFailure = (consequence: string, error: unknown) => void;

export async function sealKeys(home: string, onFailure: OnFailure): Promise<SealingResult> {
  const wasDone = isSealed(home) && listKeyFiles(home).every(isSealedFile);
  setSealing(home, true);
  if (!wasDone)
    await recordInAllChains(home, "seal-keys", "sealing the keys to this machine's TPM", onFailure);
  return rewriteKeyFiles(home, onFailure);
}

/** Returns undefined if nothing was sealed. The home's seal is removed only once no file depends on it. */
export async function unsealKeys(home: string, onFailure: OnFailure): Promise<SealingResult | undefined> {
  if (!hasSeal(home) && !listKeyFiles(home).some(isSealedFile)) return undefined;
  setSealing(home, false);
  await recordInAllChains(home, "unseal-keys", "unsealing the keys from this machine's TPM", onFailure);
  const result = await rewriteKeyFiles(home, onFailure);
  if (result.isComplete) removeSeal(home);
  return result;
}

/** Every existing file in the home that sealing covers. */
export function listKeyFiles(home: string): string[] {
  const ofAgents = listAgents(home).flatMap((agent) => [
    identityPath(agentFolder(home, agent)),
    ...vaultKeyFiles(home, agent),
  ]);
  return [operatorPath(home), ...membershipKeyFiles(home), ...ofAgents].filter((path) => existsSync(path));
}

function listAgents(home: string): string[] {
  return knownAgents(home).filter((agent) => statSync(agentFolder(home, agent)).isDirectory());
}

/**
 * The key files for fleet and society membership. Unlike the others, they can be rewritten without a lock.
 */
function membershipKeyFiles(home: string): string[] {
  const inSocieties = listAgents(home).map((agent) => societyMembershipPath(home, agent));
  return [membershipPath(home, "warden"), membershipPath(home, "person"), overseerPath(home), ...inSocieties];
}

/** Rewrites each key file as sealed or plain, whichever the home is now set to. */
async function rewriteKeyFiles(home: string, onFailure: OnFailure): Promise<SealingResult> {
  const uncovered: UncoveredVault[] = [];
  const steps = [
    () => applySealingToOperatorKey(home),
    ...membershipKeyFiles(home).map((path) => () => applySealingToFile(home, path)),
    ...listAgents(home).flatMap((agent) => [
      () => applySealingToSigningKeys({ home, agent }),
      async () => {
        const openedBy = await conformVaultKeys(home, agent);
        if (openedBy && (openedBy !== "key-file" || vaultKeyFiles(home, agent).length === 0))
          uncovered.push({ agent, openedBy });
      },
    ]),
  ];
  let isComplete = true;
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      isComplete = false;
      onFailure("a key file is left as it was", error);
    }
  }
  return { isComplete, uncovered };
}

/** Appends the operator's action to the chain of every agent that has records. */
async function recordInAllChains(
  home: string,
  act: string,
  summary: string,
  onFailure: OnFailure,
): Promise<void> {
  for (const agent of listAgents(home).filter((name) => existsSync(ledgerPath(agentFolder(home, name)))))
    await withAgent(agent, async ({ ledger, operator }) => {
      if (await ledger.newest({})) await ledger.append(operator.record({ act }, summary));
    }).catch((error) => onFailure(`the chain of ${agent} does not record this`, error));
}
