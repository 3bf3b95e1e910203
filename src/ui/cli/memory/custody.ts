// `lorica memory key`, `card`, `guardian` and `black-box`: the commands that control who can unlock a vault.
import { LoricaError } from "../../../base/errors.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { BLACK_BOX_WARNING } from "../../../memory/owner-actions.js";
import { print, tell } from "../output.js";
import { confirmed, readNewPassphrase } from "../passphrase.js";
import { withProgress } from "../progress.js";
import { isContinuation } from "../renewal.js";
import { save, type Target } from "../save.js";
import { localDay, parseExpiry } from "../times.js";
import { tellIfUnknown } from "../unknown-agent.js";
import { readCard } from "./documents.js";
import { type MemoryFlags, ownerActions, requireMemory, withCustodian, withVault } from "./open.js";

interface KeyFlags extends MemoryFlags {
  readonly wallet?: string;
  readonly passphrase?: boolean;
  readonly keyFile?: boolean;
}

export async function key({ wallet, passphrase, keyFile, ...flags }: KeyFlags): Promise<void> {
  tellIfUnknown(flags.agent);
  const custody = await withVault(flags, async ({ records }) => {
    const protection = wallet
      ? { wallet }
      : passphrase
        ? { passphrase: await readNewPassphrase("LORICA_NEW_PASSPHRASE", "New passphrase") }
        : keyFile && "key-file";
    await withKeyProgress(() => ownerActions.rotateKey(records, protection || undefined));
    return readCustody(records.custodian.store);
  });
  print(
    `The vault has a new key, opened by its ${custody?.owner.by.replace("-", " ")}. Its identity is ${custody?.id}.`,
  );
}

export async function card(flags: MemoryFlags & Target): Promise<void> {
  const { loadVaultIdentity } = await import("../../../memory/custody/identity.js");
  const identity = await withVault(flags, ({ records }) => loadVaultIdentity(records));
  await save(flags, [JSON.stringify(identity.card)], { renews: isContinuation });
  if (flags.out !== "-") tell(`Wrote the card of ${identity.card.id}. It holds no secret.`);
}

export async function appointGuardian(
  path: string,
  flags: MemoryFlags & { readonly expires: string },
): Promise<void> {
  const guardian = { card: await readCard(path), untilMs: parseExpiry(flags.expires) as number };
  tellIfUnknown(flags.agent);
  await withVault(flags, ({ records }) => withKeyProgress(() => ownerActions.setGuardian(records, guardian)));
  print(`${guardian.card.id} can recover this vault until ${localDay(guardian.untilMs)}.`);
}

export async function dismissGuardian(flags: MemoryFlags): Promise<void> {
  await requireMemory(flags);
  await withVault(flags, ({ records }) => withKeyProgress(() => ownerActions.setGuardian(records, null)));
  print("This vault has no guardian.");
}

export async function recoverVault(flags: MemoryFlags & { readonly as: string }): Promise<void> {
  const { loadVaultIdentity } = await import("../../../memory/custody/identity.js");
  await requireMemory({ agent: flags.as });
  const guardian = await withVault({ agent: flags.as }, ({ records }) => loadVaultIdentity(records)).catch(
    (cause) => {
      if (!(cause instanceof LoricaError)) throw cause;
      throw new LoricaError(cause.code, `guardian ${flags.as}: ${cause.message}`, cause.hint, {
        cause,
      });
    },
  );
  await withCustodian(flags, (keyless) => ownerActions.recover(keyless, guardian));
  print("The vault has a new key, opened by its key file.");
}

export async function blackBox(flags: MemoryFlags & { readonly yes?: boolean }): Promise<void> {
  await requireMemory(flags);
  if (!flags.yes && !process.stdin.isTTY)
    throw new LoricaError("USAGE", BLACK_BOX_WARNING, "to confirm that, add --yes");
  if (!(await confirmed(`${BLACK_BOX_WARNING} Go on?`, flags))) return tell("Nothing was changed.");
  await withVault(flags, ({ records }) => withKeyProgress(() => ownerActions.makeBlackBox(records)));
  print(
    "The vault is a black box. A former guardian can still open any copy of its folder that was made earlier.",
  );
}

/** A key change rewraps the key of every record, which takes a while in a large vault. */
function withKeyProgress(change: () => Promise<void>): Promise<void> {
  return withProgress(true, change, "changing the keys");
}
