import { createCipheriv, createDecipheriv, hkdfSync, randomBytes, scryptSync } from "node:crypto";

export const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
export const OVERHEAD_BYTES = NONCE_BYTES + TAG_BYTES;

/**
 * Encrypts with AES-256-GCM, and returns the nonce, ciphertext and tag. `context` is authenticated but not
 * included.
 */
export function encrypt(key: Buffer, plain: Uint8Array, context: string): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(Buffer.from(context));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Returns undefined if the key or the context is wrong, or if any byte has changed. */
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

/** Derives a key from the vault key and every byte of `shares`, so erasing any one share destroys it. */
export function deriveJointKey(vaultKey: Buffer, shares: Buffer, purpose: "record" | "segment"): Buffer {
  return deriveKey(Buffer.concat([vaultKey, shares]), purpose);
}

/** Derives a key with HKDF-SHA-256. Each `purpose` gives an independent key. */
export function deriveKey(secret: Buffer | string, purpose: string): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, "", `lorica memory v1 ${purpose}`, KEY_BYTES));
}

/**
 * Derives a key with scrypt, using 128 MiB. Unicode is normalised, so it does not matter how accents were
 * typed.
 */
export function stretchPassphrase(passphrase: string, salt: string): Buffer {
  return scryptSync(passphrase.normalize("NFKC"), salt, KEY_BYTES, {
    N: 2 ** 17,
    r: 8,
    p: 1,
    maxmem: 2 ** 28,
  });
}
