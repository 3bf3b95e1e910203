import { createCipheriv, createPrivateKey, createPublicKey, hash, randomBytes, sign } from "node:crypto";
import { base58 } from "@scure/base";

/** A wallet from a seed, and AegisMemory's envelope under it. */
export function walletOf(seed: Buffer) {
  const key = createPrivateKey({
    key: Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), seed]),
    format: "der",
    type: "pkcs8",
  });
  const publicKey = createPublicKey(key).export({ format: "der", type: "spki" }).subarray(-32);
  const address = base58.encode(publicKey);
  return {
    address,
    file: JSON.stringify([...seed, ...publicKey]),
    base58: base58.encode(Buffer.concat([seed, publicKey])),
    envelope(text: string, derivationMsg = "IPFS_ENCRYPTION_KEY_V1") {
      const iv = randomBytes(12);
      const cipher = createCipheriv(
        "aes-256-gcm",
        hash("sha256", sign(null, Buffer.from(derivationMsg), key), "buffer"),
        iv,
      );
      const data = Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString(
        "base64",
      );
      return Buffer.from(
        JSON.stringify({ version: 1, algorithm: "AES-256-GCM", wallet: address, derivationMsg, data }),
      );
    },
  };
}

export const inLines = (body: string, count: number) =>
  `@aegismemory.v1\n\nagent: main\ntime: 2026-03-01T10:00:00.000Z\ndate: 2026-03-01\nhash: 00\n\n# User: x\n\n${body}\n\nmetadata:\n  messageCount: ${count}`;
