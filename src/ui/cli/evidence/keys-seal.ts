// `lorica keys seal` and `lorica keys unseal`.

import { count } from "../../../base/display.js";
import { messageWithHint } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { tpmState } from "../../../ledger/tpm/sealing.js";
import {
  listKeyFiles,
  sealKeys,
  type UncoveredVault,
  unsealKeys,
} from "../../../warden/operator/key-sealing.js";
import { EXIT, print, printNote } from "../terminal/output.js";

export async function seal(): Promise<void> {
  const home = resolveHome();
  const { isComplete, uncovered } = await sealKeys(home, reportFailure);
  if (!isComplete) return;
  print(
    `${home} is sealed to ${tpmState().detail}: ${count(listKeyFiles(home).length, "key file")}, and any made later.`,
    "If this TPM is cleared or lost, so are the keys. Run `lorica keys unseal` before you move or repair the machine.",
    "Not covered:",
    ...uncovered.map(
      ({ agent, openedBy }) => `  the vault of ${agent}, which opens with ${UNLOCK_METHODS[openedBy]}`,
    ),
    "  key backups and guardians, which still open a vault anywhere",
    "  copies made before now: `lorica keys rotate` and `lorica memory key --key-file` give an agent new keys",
  );
}

export async function unseal(): Promise<void> {
  const home = resolveHome();
  const result = await unsealKeys(home, reportFailure);
  if (!result) return print(`${home} is not sealed.`);
  if (!result.isComplete) return;
  print(
    `${home} is no longer sealed. Whoever can read or copy it has its keys.`,
    ...result.uncovered
      .filter(({ openedBy }) => openedBy === "key-file")
      .map(
        ({ agent }) =>
          `The key file of ${agent}'s vault is elsewhere. If it was sealed, put it back and run this again.`,
      ),
  );
}

const UNLOCK_METHODS: Record<UncoveredVault["openedBy"], string> = {
  "key-file": "a key file outside its folder",
  passphrase: "a passphrase",
  wallet: "a wallet",
};

function reportFailure(consequence: string, error: unknown): void {
  printNote(`lorica: ${consequence}: ${messageWithHint(error)}`);
  process.exitCode = EXIT.checkFailed;
}
