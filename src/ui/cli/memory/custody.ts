import { LoricaError } from "../../../base/errors.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { sealAct } from "../../../warden/operator/memory-acts.js";
import { print, tell } from "../output.js";
import { confirmed, readNewPassphrase } from "../passphrase.js";
import { withProgress } from "../progress.js";
import { isContinuation } from "../renewal.js";
import { save, type Target } from "../save.js";
import { localDay, parseExpiry } from "../times.js";
import { tellIfUnknown } from "../unknown-agent.js";
import { readCard } from "./documents.js";
import { type MemoryFlags, requireMemory, withCustodian, withVault } from "./open.js";

const FOR_GOOD = "No guardian can ever open this vault again. This cannot be undone.";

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
    await changeCustody(records, protection ? { protection } : {}, () =>
      sealAct(records.custodian, "vault-key", "the vault key was replaced"),
    );
    return readCustody(records.custodian.store);
  });
  print(
    `The vault has a new key, opened by its ${custody?.owner.by.replace("-", " ")}. Its identity is ${custody?.id}.`,
  );
}

export async function card(flags: MemoryFlags & Target): Promise<void> {
  const { personaOf } = await import("../../../memory/custody/card.js");
  const persona = await withVault(flags, ({ records }) => personaOf(records));
  await save(flags, [JSON.stringify(persona.card)], { renews: isContinuation });
  if (flags.out !== "-") tell(`Wrote the card of ${persona.card.id}. It holds no secret.`);
}

export async function appointGuardian(
  path: string,
  flags: MemoryFlags & { readonly expires: string },
): Promise<void> {
  const guardian = { card: await readCard(path), untilMs: parseExpiry(flags.expires) as number };
  tellIfUnknown(flags.agent);
  const fields = { guardian: guardian.card.id, until_ms: guardian.untilMs };
  await withVault(flags, ({ records }) =>
    changeCustody(records, { guardian }, () =>
      sealAct(records.custodian, "guardian", `${guardian.card.id} can recover the vault`, fields),
    ),
  );
  print(`${guardian.card.id} can recover this vault until ${localDay(guardian.untilMs)}.`);
}

export async function dismissGuardian(flags: MemoryFlags): Promise<void> {
  await requireMemory(flags);
  await withVault(flags, ({ records }) =>
    changeCustody(records, { guardian: null }, () =>
      sealAct(records.custodian, "guardian", "the vault has no guardian", { guardian: null }),
    ),
  );
  print("This vault has no guardian.");
}

export async function recoverVault(flags: MemoryFlags & { readonly as: string }): Promise<void> {
  const { personaOf } = await import("../../../memory/custody/card.js");
  const { recover } = await import("../../../memory/custody/changes.js");
  await requireMemory({ agent: flags.as });
  const guardian = await withVault({ agent: flags.as }, ({ records }) => personaOf(records)).catch(
    (cause) => {
      if (!(cause instanceof LoricaError)) throw cause;
      throw new LoricaError(cause.code, `of the guardian ${flags.as}, ${cause.message}`, cause.hint, {
        cause,
      });
    },
  );
  await withCustodian(flags, (custodian) =>
    recover(custodian, guardian, () =>
      sealAct(custodian, "recover", "the guardian recovered the vault", { guardian: guardian.card.id }),
    ),
  );
  print("The vault has a new key, opened by its key file.");
}

export async function blackBox(flags: MemoryFlags & { readonly yes?: boolean }): Promise<void> {
  await requireMemory(flags);
  if (!flags.yes && !process.stdin.isTTY)
    throw new LoricaError("USAGE", FOR_GOOD, "to confirm that, add --yes");
  if (!(await confirmed(`${FOR_GOOD} Go on?`, flags))) return tell("Nothing was changed.");
  await withVault(flags, ({ records }) =>
    changeCustody(records, { isBlackBox: true }, () =>
      sealAct(records.custodian, "black-box", FOR_GOOD, { confirmed: FOR_GOOD }),
    ),
  );
  print(
    "The vault is a black box. A copy of its folder from before still opens for the guardian of that time.",
  );
}

/** Every record's key is wrapped anew, which takes a while in a large vault. */
async function changeCustody(
  ...change: Parameters<typeof import("../../../memory/custody/changes.js").changeCustody>
): Promise<void> {
  const changes = await import("../../../memory/custody/changes.js");
  await withProgress(true, () => changes.changeCustody(...change), "changing the keys");
}
