import { existsSync } from "node:fs";
import { messageWithHint } from "../../base/errors.js";
import { agentFolder, resolveHome } from "../../base/home.js";
import { count } from "../../base/words.js";
import { conformSigningKeys } from "../../ledger/key-file.js";
import { hasSeal, isSealed, removeSeal, setSealing } from "../../ledger/keys/home-seal.js";
import { conformOperator } from "../../ledger/keys/operator.js";
import { conformSecretFile, isSealedFile } from "../../ledger/keys/secret-file.js";
import { ledgerPath } from "../../ledger/store.js";
import { tpmState } from "../../ledger/tpm/state.js";
import { conformVaultKeys, vaultKeyFiles } from "../../memory/custody/sealing.js";
import { withAgent } from "../../warden/operator/open-agent.js";
import { agentsIn, keyFilesOf, memberKeyFiles } from "./key-files.js";
import { EXIT, print, tell } from "./output.js";

export async function seal(): Promise<void> {
  const home = resolveHome();
  const wasDone = isSealed(home) && keyFilesOf(home).every(isSealedFile);
  setSealing(home, true);
  if (!wasDone) await recordAct(home, "seal-keys", "sealing the keys to this machine's TPM");
  const { isComplete, vaults } = await conformAll(home);
  if (!isComplete) return;
  print(
    `${home} is sealed to ${tpmState().detail}: ${count(keyFilesOf(home).length, "key file")}, and any made later.`,
    "If this TPM is cleared or lost, so are the keys. Run `lorica keys unseal` before you move or repair the machine.",
    "Not covered:",
    ...vaults.map(({ agent, openedBy }) => `  the vault of ${agent}, which opens with ${OPENERS[openedBy]}`),
    "  key backups and guardians, which still open a vault anywhere",
    "  copies made before now: `lorica keys rotate` and `lorica memory key --key-file` give an agent new keys",
  );
}

export async function unseal(): Promise<void> {
  const home = resolveHome();
  if (!hasSeal(home) && !keyFilesOf(home).some(isSealedFile)) return print(`${home} is not sealed.`);
  setSealing(home, false);
  await recordAct(home, "unseal-keys", "unsealing the keys from this machine's TPM");
  const { isComplete, vaults } = await conformAll(home);
  if (!isComplete) return;
  removeSeal(home);
  print(
    `${home} is no longer sealed. Whoever can read or copy it has its keys.`,
    ...vaults
      .filter(({ openedBy }) => openedBy === "key-file")
      .map(
        ({ agent }) =>
          `The key file of ${agent}'s vault is elsewhere. If it was sealed, put it back and run this again.`,
      ),
  );
}

const OPENERS = {
  "key-file": "a key file outside its folder",
  passphrase: "a passphrase",
  wallet: "a wallet",
};

/** A vault whose key does not lie in the home. */
interface UncoveredVault {
  readonly agent: string;
  readonly openedBy: keyof typeof OPENERS;
}

/** Each file changes in one step and opens in either form, so after a crash it is enough to do this again. */
async function conformAll(home: string): Promise<{ isComplete: boolean; vaults: UncoveredVault[] }> {
  const vaults: UncoveredVault[] = [];
  const steps = [
    () => conformOperator(home),
    ...memberKeyFiles(home).map((path) => () => conformSecretFile(home, path)),
    ...agentsIn(home).flatMap((agent) => [
      () => conformSigningKeys({ home, agent }),
      async () => {
        const openedBy = await conformVaultKeys(home, agent);
        if (openedBy && (openedBy !== "key-file" || vaultKeyFiles(home, agent).length === 0))
          vaults.push({ agent, openedBy });
      },
    ]),
  ];
  let isComplete = true;
  for (const step of steps) if (!(await attempt("a key file is left as it was", step))) isComplete = false;
  return { isComplete, vaults };
}

async function recordAct(home: string, act: string, summary: string): Promise<void> {
  for (const agent of agentsIn(home).filter((name) => existsSync(ledgerPath(agentFolder(home, name)))))
    await attempt(`the chain of ${agent} does not record this`, () =>
      withAgent(agent, async ({ ledger, operator }) => {
        if (await ledger.newest({})) await ledger.append(operator.record({ act }, summary));
      }),
    );
}

/** One damaged agent must not hold up the others. */
async function attempt(consequence: string, step: () => unknown): Promise<boolean> {
  try {
    await step();
    return true;
  } catch (error) {
    tell(`lorica: ${consequence}: ${messageWithHint(error)}`);
    process.exitCode = EXIT.checkFailed;
    return false;
  }
}
