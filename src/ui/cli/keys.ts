import { agentFolder, resolveAgent, resolveHome } from "../../base/home.js";
import { noChain } from "../../ledger/chain.js";
import { type Epoch, readEpochs, rotateKey } from "../../ledger/epochs.js";
import { identityPath } from "../../ledger/keys/identity.js";
import { OperatorKey, operatorPublicKey } from "../../ledger/keys/operator.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { readKeyring, readReferenceKeys } from "../../ledger/keys/trust.js";
import { canonicalTime } from "../../record/capsule/model.js";
import { verifierKey } from "../../record/proof/checkpoint.js";
import type { Trust } from "../../record/proof/signers.js";
import { print, printJson } from "./output.js";
import { tellIfUnknown } from "./unknown-agent.js";

interface Flags {
  readonly agent?: string;
  readonly keyring?: string;
  readonly operator?: boolean;
  readonly json?: boolean;
  readonly postQuantum?: boolean;
}

export async function activeEpoch(agent: string): Promise<Epoch> {
  const active = (await readEpochs({ agent })).at(-1);
  if (!active) throw noChain(agent);
  return active;
}

/** For whoever hands a file over: the key that confirms the operator's acts in it. */
export function operatorKeyLines(): string[] {
  const key = operatorPublicKey(resolveHome());
  return key ? [`Operator's key, for --operator-key: ${key}`] : [];
}

export async function exportPublicKey(flags: Flags): Promise<void> {
  if (flags.operator) return print(new OperatorKey(resolveHome()).publicKey);
  if (flags.keyring !== undefined) return print(newest(await readKeyring(flags.keyring)));
  print((await activeEpoch(resolveAgent(flags.agent))).ed25519);
}

export async function rotate(flags: Flags): Promise<void> {
  const agent = resolveAgent(flags.agent);
  tellIfUnknown(agent);
  await rotateKey({ agent }, flags.postQuantum ?? false);
  const { epoch, sequence, ed25519, every_record } = await activeEpoch(agent);
  print(
    `Agent ${agent} signs with the key of epoch ${epoch}, announced in record ${sequence}.`,
    `Public key: ${ed25519}`,
    ...(epoch > 0 ? ["The old key is destroyed. Whoever pinned it can still verify the whole chain."] : []),
    ...(every_record ? ["Every record is also signed with ML-DSA-65."] : []),
  );
}

export async function info(flags: Flags): Promise<void> {
  if (flags.keyring !== undefined)
    return print(...describeKeyring(flags.keyring, await readKeyring(flags.keyring)));
  const agent = resolveAgent(flags.agent);
  const epochs = await readEpochs({ agent });
  const active = epochs.at(-1);
  if (flags.json) return printJson(asKeyring(agent, epochs));
  if (!active) {
    const reference = await readReferenceKeys();
    return print(
      `Agent ${agent} has no keys yet. Its first record makes them, and so does \`lorica keys rotate\`.`,
      ...(reference
        ? [
            "",
            "qp-capsule has keys here, which Lorica only reads:",
            ...describeKeyring(reference.path, reference),
          ]
        : []),
    );
  }
  print(
    `Agent:       ${agent}`,
    `Origin:      ${active.origin}`,
    `Key file:    ${identityPath(agentFolder(resolveHome(), agent))}`,
    `Public key:  ${active.ed25519}`,
    `ML-DSA-65:   on ${active.every_record ? "every record, " : ""}checkpoints and rotations`,
    ...epochs.map(
      (each) =>
        `Epoch ${`${each.epoch}:`.padEnd(6)} ${each.ed25519.slice(0, 16)}  ${each === active ? "active " : "retired"}  since ${each.since.toISOString()}, record ${each.sequence}`,
    ),
  );
}

function newest({ keys }: Trust): string {
  return keys.reduce((a, b) => (b.epoch > a.epoch ? b : a)).publicKey;
}

function describeKeyring(path: string, trust: Trust): string[] {
  return [
    `Keyring:     ${path}`,
    `Public key:  ${newest(trust)}`,
    ...trust.keys.map(({ epoch, publicKey }) => `Epoch ${`${epoch}:`.padEnd(6)} ${publicKey}`),
  ];
}

/** A keyring that the Python reference can load, with more fields of our own. */
function asKeyring(agent: string, epochs: readonly Epoch[]): object {
  const time = (epoch: Epoch | undefined): string | null =>
    (epoch && canonicalTime(epoch.since.toISOString())) ?? null;
  return {
    version: 1,
    agent,
    origin: epochs[0]?.origin ?? null,
    active_epoch: epochs.at(-1)?.epoch ?? null,
    epochs: epochs.map((each, index) => ({
      epoch: each.epoch,
      algorithm: "ed25519",
      public_key_hex: each.ed25519,
      fingerprint: each.ed25519.slice(0, 16),
      created_at: time(each),
      rotated_at: time(epochs[index + 1]),
      status: epochs[index + 1] ? "retired" : "active",
      did: PRIMITIVES.didKey(each.ed25519),
      note_verifier_key: verifierKey(PRIMITIVES.sha256, each.origin, each.ed25519),
      ml_dsa_65_public_key_hex: each.ml_dsa_65,
    })),
  };
}
