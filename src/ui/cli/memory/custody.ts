// `lorica memory key`, `card`, `guardian` and `black-box`: the commands that control who can unlock a vault.
import { LoricaError } from "../../../base/errors.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { BLACK_BOX_WARNING } from "../../../memory/owner-actions.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { localDay, parseExpiry } from "../arguments/times.js";
import { askToConfirm, readNewPassphrase } from "../terminal/input.js";
import { type OutFlags, save } from "../terminal/out-file.js";
import { print, printNote } from "../terminal/output.js";
import { isContinuation } from "../terminal/overwrite.js";
import { withProgress } from "../terminal/progress.js";
import { readCard } from "./documents.js";
import { type MemoryFlags, ownerActions, requireMemory, withKeylessVault, withVault } from "./open.js";

interface KeyFlags extends MemoryFlags {
  readonly wallet?: string;
  readonly passphrase?: boolean;
  readonly keyFile?: boolean;
}

export async function key({ wallet, passphrase, keyFile, ...flags }: KeyFlags): Promise<void> {
  warnIfUnknownAgent(flags.agent);
  const custody = await withVault(flags, async ({ records }) => {
    const protection = wallet
      ? { wallet }
      : passphrase
        ? { passphrase: await readNewPassphrase("LORICA_NEW_PASSPHRASE", "New passphrase") }
        : keyFile && "key-file";
    await withKeyProgress(() => ownerActions.rotateKey(records, protection || undefined));
    return readCustody(records.keyless.store);
  });
  print(
    `The vault has a new key, opened by its ${custody?.owner.by.replace("-", " ")}. Its identity is ${custody?.id}.`,
  );
}

export async function card(flags: MemoryFlags & OutFlags): Promise<void> {
  const { loadVaultIdentity } = await import("../../../memory/custody/identity.js");
  const identity = await withVault(flags, ({ records }) => loadVaultIdentity(records));
  await save(flags, [JSON.stringify(identity.card)], { mayOverwrite: isContinuation });
  if (flags.out !== "-") printNote(`Wrote the card of ${identity.card.id}. It holds no secret.`);
}

export async function appointGuardian(
  path: string,
  flags: MemoryFlags & { readonly expires: string },
): Promise<void> {
  const guardian = { card: await readCard(path), untilMs: parseExpiry(flags.expires) as number };
  warnIfUnknownAgent(flags.agent);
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
  await withKeylessVault(flags, (keyless) => ownerActions.recover(keyless, guardian));
  print("The vault has a new key, opened by its key file.");
}

export async function blackBox(flags: MemoryFlags & { readonly yes?: boolean }): Promise<void> {
  await requireMemory(flags);
  if (!flags.yes && !process.stdin.isTTY)
    throw new LoricaError("USAGE", BLACK_BOX_WARNING, "to confirm that, add --yes");
  if (!(await askToConfirm(`${BLACK_BOX_WARNING} Go on?`, flags))) return printNote("Nothing was changed.");
  await withVault(flags, ({ records }) => withKeyProgress(() => ownerActions.makeBlackBox(records)));
  print(
    "The vault is a black box. A former guardian can still open any copy of its folder that was made earlier.",
  );
}

/** A key change rewraps the key of every record, which takes a while in a large vault. */
function withKeyProgress(change: () => Promise<void>): Promise<void> {
  return withProgress(true, change, "changing the keys");
}
