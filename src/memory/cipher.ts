import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

export const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** AES-256-GCM: the nonce, the ciphertext, the tag. `context` is authenticated, and not included. */
export function encrypt(key: Buffer, plain: Uint8Array, context: string): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(Buffer.from(context));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Nothing, if the key or the context is another, or a byte has changed. */
export function decrypt(key: Buffer, sealed: Buffer, context: string): Buffer | undefined {
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAAD(Buffer.from(context)).setAuthTag(sealed.subarray(-TAG_BYTES));
    const plain = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
    decipher.final();
    return plain;
  } catch {
    return undefined;
  }
}

/** A key that takes both the vault key and every byte of `shares`. */
export function jointKey(vaultKey: Buffer, shares: Buffer, purpose: "record" | "segment"): Buffer {
  return Buffer.from(
    hkdfSync("sha256", Buffer.concat([vaultKey, shares]), "", `lorica memory v1 ${purpose}`, KEY_BYTES),
  );
}
