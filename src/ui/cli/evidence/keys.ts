// `lorica keys info`, `rotate` and `export-public`.
import { agentFolder, resolveAgent, resolveHome } from "../../../base/home.js";
import { readEpochs, rotateKey } from "../../../ledger/epochs.js";
import { toKeyring } from "../../../ledger/keyring-export.js";
import { identityPath } from "../../../ledger/keys/identity.js";
import { OperatorKey, operatorPublicKey } from "../../../ledger/keys/operator.js";
import { readKeyring, readReferenceKeys } from "../../../ledger/keys/trust.js";
import { readActiveEpoch } from "../../../ledger/own-chain.js";
import type { VerifierTrust } from "../../../record/proof/signers.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { print, printJson } from "../terminal/output.js";

interface Flags {
  readonly agent?: string;
  readonly keyring?: string;
  readonly operator?: boolean;
  readonly json?: boolean;
  readonly postQuantum?: boolean;
}

/**
 * A line with the operator's public key, which the recipient of an export needs to verify operator actions.
 */
export function operatorKeyLines(): string[] {
  const key = operatorPublicKey(resolveHome());
  return key ? [`Operator's key, for --operator-key: ${key}`] : [];
}

export async function exportPublicKey(flags: Flags): Promise<void> {
  if (flags.operator) return print(new OperatorKey(resolveHome()).publicKey);
  if (flags.keyring !== undefined) return print(newest(await readKeyring(flags.keyring)));
  print((await readActiveEpoch(resolveAgent(flags.agent))).ed25519);
}

export async function rotate(flags: Flags): Promise<void> {
  const agent = resolveAgent(flags.agent);
  warnIfUnknownAgent(agent);
  await rotateKey({ agent }, flags.postQuantum ?? false);
  const { epoch, sequence, ed25519, every_record } = await readActiveEpoch(agent);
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
  if (flags.json) return printJson(toKeyring(agent, epochs));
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

function newest({ keys }: VerifierTrust): string {
  return keys.reduce((a, b) => (b.epoch > a.epoch ? b : a)).publicKey;
}

function describeKeyring(path: string, trust: VerifierTrust): string[] {
  return [
    `Keyring:     ${path}`,
    `Public key:  ${newest(trust)}`,
    ...trust.keys.map(({ epoch, publicKey }) => `Epoch ${`${epoch}:`.padEnd(6)} ${publicKey}`),
  ];
}
