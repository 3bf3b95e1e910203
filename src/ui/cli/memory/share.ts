// `lorica memory grant`, `grants`, `revoke` and `share`.

import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { createOperatorCertifier } from "../../../warden/operator/vault-actions.js";
import { localDay, parseExpiry } from "../arguments/times.js";
import { type OutFlags, requireNoOverwrite, save } from "../terminal/out-file.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { readCard, resolveDid } from "./documents.js";
import { type MemoryFlags, ownerActions, withKeylessVault, withVault } from "./open.js";

interface GrantFlags extends MemoryFlags {
  readonly session?: string | undefined;
  readonly cid?: string[] | undefined;
  readonly expires?: string | undefined;
}

interface ShareFlags extends MemoryFlags, OutFlags {
  readonly to: string;
  readonly all?: boolean;
  readonly grant?: boolean;
  readonly expires?: string;
}

export async function grant(path: string, flags: GrantFlags): Promise<void> {
  const card = await readCard(path);
  const expiresMs = parseExpiry(flags.expires);
  await withVault(flags, (vault) =>
    ownerActions.grant(vault, { card, session: flags.session, cids: flags.cid, expiresMs }),
  );
  print(`${card.id} may be given tokens for ${describeScope(flags.session, flags.cid, expiresMs)}.`);
}

export async function grants(flags: MemoryFlags): Promise<void> {
  const { readGrants } = await import("../../../memory/share/grants.js");
  const all = await withVault(flags, ({ records }) => readGrants(records));
  if (flags.json)
    printJson(
      all.map(({ card, session = null, cids = null, expiresMs }) => ({
        to: card.id,
        session,
        cids,
        expires: expiresMs ? new Date(expiresMs) : null,
      })),
    );
  else if (all.length === 0) printNote("There are no grants.");
  else
    print(
      ...all.map(
        ({ card, session, cids, expiresMs }) => `${card.id}  ${describeScope(session, cids, expiresMs)}`,
      ),
    );
}

export async function revoke(recipient: string, flags: MemoryFlags): Promise<void> {
  const to = await resolveDid(recipient);
  const revoked = await withKeylessVault(flags, (keyless) =>
    keyless.forgetByLabel("grant", to, createOperatorCertifier(keyless, "revoke", { to })),
  );
  if (revoked.length === 0)
    throw new LoricaError("MEMORY_NOT_GRANTED", `${to} has no grant`, "lorica memory grants lists them");
  print(`Revoked ${count(revoked.length, "grant")}.`);
  printNote("No more tokens can be made for them. They can still open the tokens that they already have.");
}

export async function share(cids: string[], flags: ShareFlags): Promise<void> {
  if (cids.length > 0 === Boolean(flags.all))
    throw new LoricaError("USAGE", "say what to share", "give CIDs, or --all for all that the grants cover");
  if (flags.expires && !flags.grant)
    throw new LoricaError("USAGE", "--expires applies only to a grant", "add --grant");
  requireNoOverwrite(flags);
  const to = await resolveDid(flags.to);
  const terms = { cids: flags.all ? undefined : cids, expiresMs: parseExpiry(flags.expires) };
  const card = flags.grant ? await readCard(flags.to) : undefined;
  const tokens = await withVault(flags, async (vault) => {
    if (card) await ownerActions.grant(vault, { card, ...terms });
    return ownerActions.share(vault.records, to, cids);
  });
  await save(
    flags,
    tokens.map((token) => JSON.stringify(token)),
  );
  printNote(`Made ${count(tokens.length, "token")}, which only ${to} can open.`);
  if (tokens.length === 0) printNote("Their grants cover no memory; `lorica memory grants` lists them.");
}

function describeScope(
  session: string | undefined,
  cids: readonly string[] | undefined,
  expiresMs: number | undefined,
): string {
  const what = cids?.join(", ") ?? "every memory";
  return `${what}${session === undefined ? "" : ` of session ${session}`}${expiresMs ? `, until ${localDay(expiresMs)}` : ""}`;
}
