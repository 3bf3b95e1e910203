import { createPrivateKey, generateKeyPairSync, type KeyObject, randomUUID, sign } from "node:crypto";
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode, errorMessage, LoricaError } from "../errors.js";
import { makePrivateFolder, syncFolder } from "../files.js";

const FORMAT_VERSION = 1;

/** One of an agent's Ed25519 keys. */
export interface SigningKey {
  readonly epoch: number;
  /** 64 hex digits. */
  readonly publicKey: string;
  /** Signs the text's UTF-8 bytes, and gives hex. */
  sign(text: string): string;
}

export interface Identity {
  /** Oldest first. */
  readonly keys: readonly SigningKey[];
  readonly active: SigningKey;
}

export function identityPath(agentFolder: string): string {
  return join(agentFolder, "identity.json");
}

/** The agent's identity, if it has one. Creates nothing. */
export function readIdentity(agentFolder: string): Identity | undefined {
  const path = identityPath(agentFolder);
  try {
    return parseIdentity(readFileSync(path, "utf8"));
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    // A parser's message may quote the file, which is secret.
    const reason = error instanceof SyntaxError ? "it is not JSON" : errorMessage(error);
    throw new LoricaError("KEY_UNREADABLE", `cannot read ${path}: ${reason}`, "restore it from a backup");
  }
}

/** The agent's identity, made now if it has none. Processes that race all end up with the same one. */
export function ensureIdentity(agentFolder: string): Identity {
  const existing = readIdentity(agentFolder);
  if (existing) return existing;
  makePrivateFolder(agentFolder);
  const path = identityPath(agentFolder);
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, newIdentityFile(), { mode: 0o600, flag: "wx", flush: true });
    linkSync(draft, path); // Unlike a rename, a link never replaces the winner's file.
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  syncFolder(agentFolder);
  return parseIdentity(readFileSync(path, "utf8"));
}

/** The `did:key` name of an Ed25519 public key given in hex. */
export async function didKey(publicKey: string): Promise<string> {
  const { base58btc } = await import("multiformats/bases/base58");
  return `did:key:${base58btc.encode(Buffer.from(`ed01${publicKey}`, "hex"))}`;
}

function newIdentityFile(): string {
  const { privateKey } = generateKeyPairSync("ed25519");
  const epoch = { epoch: 0, created_at: new Date().toISOString(), key: privateKey.export({ format: "jwk" }) };
  return `${JSON.stringify({ version: FORMAT_VERSION, epochs: [epoch] }, null, 2)}\n`;
}

function parseIdentity(text: string): Identity {
  const file = JSON.parse(text);
  if (file?.version !== FORMAT_VERSION) throw new Error(`it is not an identity of version ${FORMAT_VERSION}`);
  const keys: SigningKey[] = Array.isArray(file.epochs) ? file.epochs.map(parseEpoch) : [];
  const active = keys.at(-1);
  if (!active) throw new Error("it holds no key");
  return { keys, active };
}

function parseEpoch(
  stored: { epoch?: unknown; key?: Record<string, string> } | null,
  epoch: number,
): SigningKey {
  if (stored?.epoch !== epoch || stored.key?.crv !== "Ed25519") {
    throw new Error(`epoch ${epoch} has no Ed25519 key`);
  }
  const privateKey: KeyObject = createPrivateKey({ format: "jwk", key: stored.key });
  const { x } = privateKey.export({ format: "jwk" });
  if (!x || x !== stored.key.x) throw new Error(`the two halves of the key of epoch ${epoch} do not match`);
  return {
    epoch,
    publicKey: Buffer.from(x, "base64url").toString("hex"),
    sign: (text) => sign(null, Buffer.from(text), privateKey).toString("hex"),
  };
}
