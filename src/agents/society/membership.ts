// A member's side of a society: its signing key, and the reporting of its costs and its termination.

import { randomBytes, sign } from "node:crypto";
import { societyMembershipPath } from "../../base/home.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { readEpochs } from "../../ledger/epochs.js";
import { KEY_FILE } from "../../ledger/keys/sealed-file.js";
import { readSecretFile, writeSecretFile } from "../../ledger/keys/secret-file.js";
import { privateKeyOf, publicKeyOfSeed } from "../../ledger/keys/signing-key.js";
import { makeReceipt } from "../../ledger/verify/receipts.js";
import { memoryRecordBuilder } from "../../memory/keyless-vault.js";
import { CONTAINMENT_DOMAIN } from "../../record/envelope.js";
import type { Account } from "../../record/events.js";
import { readAccount } from "../loop/account.js";
import { memberStatus, refuseAct, type SocietyMember, type SocietyState } from "./machine/state.js";
import type { ActSigner } from "./replay.js";
import type { Society } from "./society.js";

const FORMAT: StoredFormat<SocietyMembership> = {
  ...KEY_FILE,
  version: 1,
  isValid: ({ secret }) => publicKeyOfSeed(secret),
};

export interface SocietyMembership {
  readonly society: string;
  readonly secret: string;
  /** What the agent had spent before it joined. */
  readonly spentBefore: Account["spent"];
  /**
   * The ids of the adopted proposals that have been applied to its vault. Its owner may have removed them
   * since.
   */
  readonly adopted: readonly number[];
}

export function readSocietyMembership(home: string, agent: string): SocietyMembership | undefined {
  return readStored(societyMembershipPath(home, agent), FORMAT, readSecretFile);
}

export function writeSocietyMembership(home: string, agent: string, membership: SocietyMembership): void {
  writeSecretFile(
    home,
    societyMembershipPath(home, agent),
    `${JSON.stringify({ version: FORMAT.version, ...membership })}\n`,
  );
}

/**
 * Admits an agent, with its consent sealed in its own chain. The key is stored first, so an interrupted join
 * can be repeated.
 */
export async function joinSociety(society: Society, agent: string): Promise<SocietyMember> {
  const { home } = society;
  const spentBefore = await readSpending(home, agent);
  if (findMember(society.state, agent)) refuseAct(`${agent} is a member already`);
  if (agent.startsWith("society."))
    refuseAct("names that start with society. are reserved for the agents that run checks");
  const known = readSocietyMembership(home, agent);
  if (known && known.society !== society.name) refuseAct(`${agent} belongs to the society ${known.society}`);
  const secret = known?.secret ?? randomBytes(32).toString("hex");
  writeSocietyMembership(home, agent, { society: society.name, secret, spentBefore, adopted: [] });

  const consent = { kind: "society", society: society.replay.id, key: publicKeyOfSeed(secret) } as const;
  const ledger = new AgentLedger({ home, agent });
  const draft = memoryRecordBuilder()(consent, `joined the society ${society.name}`);
  const { sequence } = await ledger.append(draft).finally(() => ledger.close());
  const receipt = JSON.stringify(await makeReceipt({ home, agent }, sequence));
  const [{ origin: member = "" } = {}] = await readEpochs({ home, agent });
  await society.act(society.steward, { type: "admit", name: agent, member, key: consent.key, receipt });
  return memberNamed(society.state, agent);
}

/** Finds a member by its name or its DID. */
export function findMember({ members }: SocietyState, name: string): SocietyMember | undefined {
  return [...members.values()].find((member) => member.name === name || member.id === name);
}

export function memberNamed(state: SocietyState, name: string): SocietyMember {
  return (
    findMember(state, name) ??
    refuseAct(
      `${name} is not a member`,
      `lorica society status lists the members; a new one needs: lorica society join --agent ${name}`,
    )
  );
}

/**
 * Returns what signs the agent's acts. If the agent was terminated, this records that first, so its acts are
 * refused.
 */
export async function signerOf(society: Society, agent: string): Promise<ActSigner> {
  const { id } = memberNamed(society.state, agent);
  await recordTerminations(society, [id]);
  const secret =
    readSocietyMembership(society.home, agent)?.secret ?? refuseAct(`the key of ${agent} is missing`);
  return { id, sign: (text) => sign(null, Buffer.from(text), privateKeyOf(secret)).toString("hex") };
}

/**
 * Records in the society each of these members whose chain shows a termination. Releasing the agent does not
 * undo that.
 */
export async function recordTerminations(society: Society, ids: Iterable<string>): Promise<void> {
  for (const id of new Set(ids)) {
    const member = society.state.members.get(id);
    if (!member || member.isTerminated) continue;
    const ledger = new AgentLedger({ home: society.home, agent: member.name });
    if (await ledger.newest({ domain: CONTAINMENT_DOMAIN, type: "kill" }).finally(() => ledger.close()))
      await society.act(society.steward, () =>
        member.isTerminated ? undefined : { type: "condemn", member: id },
      );
  }
}

/**
 * Reports the spending that the agent's chain shows and the society has not recorded yet, so a crash loses no
 * cost.
 */
export async function reportCosts(society: Society, agent: string, spent: Account["spent"]): Promise<void> {
  const before = readSocietyMembership(society.home, agent)?.spentBefore ?? spent;
  await society.act(await signerOf(society, agent), (state) => {
    const member = memberNamed(state, agent);
    const inference = Math.max(0, spent.inference - before.inference - member.total.inference);
    const learning = Math.max(0, spent.learning - before.learning - member.total.learning);
    return inference + learning > 0 && memberStatus(member) === "active"
      ? { type: "spend", inference, learning }
      : undefined;
  });
}

/** Charges every active member's costs, and starts the next generation. Resolves to the names of those who went bankrupt. */
export async function endGeneration(society: Society): Promise<string[]> {
  const { state, home } = society;
  await recordTerminations(society, state.members.keys());
  const active = [...state.members.values()].filter((member) => memberStatus(member) === "active");
  for (const { name } of active) await reportCosts(society, name, await readSpending(home, name));
  await society.act(society.steward, { type: "generation" });
  return active.filter(({ status }) => status === "bankrupt").map(({ name }) => name);
}

async function readSpending(home: string, agent: string): Promise<Account["spent"]> {
  const ledger = new AgentLedger({ home, agent });
  return (await readAccount(ledger).finally(() => ledger.close())).spent;
}
