import { existsSync } from "node:fs";
import { LoricaError } from "../errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../home.js";
import { didKey, parsePublicKey, readIdentity, readKeyring, readPublicKey } from "../keys/index.js";
import { type ChainSource, ledgerPath, verifyChain } from "../ledger/index.js";
import { keyPrefix, type Level, type TrustedKey, type Verdict } from "../proof/index.js";
import { noChain } from "./keys.js";
import { count, EXIT, print, printJson } from "./output.js";

interface VerifyFlags {
  db?: string;
  structural?: boolean;
  full?: boolean;
  pubkey?: string;
  pubkeyFile?: string;
  keyring?: string;
  agent?: string;
  json?: boolean;
  quiet?: boolean;
}

interface Trust {
  readonly keys: readonly TrustedKey[];
  /** Why these keys are trusted. */
  readonly reason: string;
}

const ESTABLISHED: Record<Level, string[]> = {
  structural: [
    "The records are in order, and each names the hash of the one before.",
    "Content and signatures were not checked: an edited record passes at this level.",
  ],
  full: [
    "The records are in order and linked, and the content of each matches its hash.",
    "Signatures were not checked: a chain that anyone rewrote and rehashed passes at this level.",
  ],
  signatures: ["The records are in order and linked, and each is as it was signed."],
};

export async function verify(file: string | undefined, flags: VerifyFlags): Promise<void> {
  if (file !== undefined && flags.db !== undefined) {
    throw new LoricaError("USAGE", "give a file or --db, not both");
  }
  const agent = resolveAgent(flags.agent);
  const folder = agentFolder(resolveHome(), agent);
  const named = file ?? flags.db;
  if (named === undefined && !existsSync(ledgerPath(folder))) throw noChain(agent);
  const source: ChainSource = file === undefined ? { database: named ?? ledgerPath(folder) } : { file };
  const level = levelOf(flags);
  const trust = (await pinnedTrust(flags)) ?? {
    keys: (level === "signatures" && readIdentity(folder)?.keys) || [],
    reason: `the key of agent ${agent} on this machine`,
  };

  const verdict = await verifyChain(source, level, trust.keys);
  if (verdict.total === 0) {
    if (named === undefined) throw noChain(agent);
    throw new LoricaError("LEDGER_EMPTY", `${file === "-" ? "standard input" : named} holds no records`);
  }
  process.exitCode = verdict.fault || verdict.unconfirmed ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson(asJson(verdict));
  else if (!flags.quiet) print(...(describeFailure(verdict, trust) ?? (await describePass(verdict, trust))));
}

/** As in the Python reference, a pinned key always means that signatures are checked. */
function levelOf(flags: VerifyFlags): Level {
  if (flags.pubkey !== undefined || flags.pubkeyFile !== undefined) return "signatures";
  if (flags.structural) return "structural";
  return flags.full ? "full" : "signatures";
}

async function pinnedTrust({ pubkey, pubkeyFile, keyring }: VerifyFlags): Promise<Trust | undefined> {
  if (pubkey !== undefined)
    return { keys: [parsePublicKey(pubkey, "--pubkey")], reason: "the key that you pinned" };
  if (pubkeyFile !== undefined)
    return { keys: [readPublicKey(pubkeyFile)], reason: `the key in ${pubkeyFile}` };
  if (keyring !== undefined) return { keys: await readKeyring(keyring), reason: `a key in ${keyring}` };
  return undefined;
}

/** The shape that the Python reference prints. */
function asJson({ level, total, fault, unconfirmed }: Verdict): object {
  const error = fault ?? unconfirmed;
  return {
    valid: !error,
    level,
    capsules_verified: error?.position ?? total,
    total_capsules: total,
    errors: error ? [{ sequence: error.position, capsule_id: error.id, error: error.message }] : [],
  };
}

function describeFailure({ total, fault, unconfirmed }: Verdict, trust: Trust): string[] | undefined {
  if (fault) {
    if (fault.position === total) return [`FAIL: ${fault.message}`];
    return [
      `FAIL at record ${fault.position}${fault.id ? ` (${fault.id.slice(0, 36)})` : ""}: ${fault.message}`,
      `  Of ${count(total, "record")}, ${fault.position} passed before it. Those after it were not checked.`,
      ...(unconfirmed ? [`  The signer of record ${unconfirmed.position} is unconfirmed, too.`] : []),
    ];
  }
  if (!unconfirmed) return undefined;
  const { position, fingerprint } = unconfirmed;
  const known = trust.keys.length > 0 ? `which is not ${trust.reason}` : "and no key was given to check it";
  return [
    `FAIL: self-consistent, signer unconfirmed (${count(total, "record")})`,
    `  Record ${position} names the signer ${fingerprint}, ${known}.`,
    "  Links and content hashes hold, but they also would if someone had rewritten the chain.",
    `  Get the public key from the chain's owner (64 hex digits, starting ${keyPrefix(fingerprint)}),`,
    "  and pin it with --pubkey HEX, or with --keyring FILE if several keys signed.",
  ];
}

async function describePass(
  { level, total, signers, head, postQuantum }: Verdict,
  trust: Trust,
): Promise<string[]> {
  const names = await Promise.all(signers.map(didKey));
  const details = [
    ...ESTABLISHED[level],
    ...names.map((name) => `Signed by ${name}, ${trust.reason}.`),
    ...(postQuantum > 0 ? [`Not checked: ${count(postQuantum, "ML-DSA signature")}.`] : []),
    `The last is record ${total - 1}, with hash ${head}.`,
    "Tail unproven: without a checkpoint kept elsewhere, records cut from the end leave no trace.",
  ];
  return [`PASS: ${count(total, "record")} verified (${level})`, ...details.map((line) => `  ${line}`)];
}
