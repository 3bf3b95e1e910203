import { messageWithHint } from "../../base/errors.js";
import { tpmAddress } from "./locations.js";
import { OBJECT_ATTRIBUTES, type TpmTools, withTpmTools } from "./tools.js";

/** A TPM2B_PUBLIC and a TPM2B_PRIVATE, in Base64. Only the TPM that made them can load them. */
export interface SealedSecret {
  readonly public: string;
  readonly private: string;
}

/**
 * Seals a secret of up to 128 bytes, so that only this TPM can recover it. It is not bound to any PCR, so it
 * survives updates, but any system booted on this machine can unseal it.
 */
export function sealSecret(secret: Buffer): SealedSecret {
  return underStorageKey((tools) => {
    const parent = ["-C", "parent", "-P", "session:session"];
    const object = ["-a", OBJECT_ATTRIBUTES, "-i", "-", "-u", "public", "-r", "private"];
    tools.runAndUnload("create", [...parent, ...object], secret);
    return {
      public: tools.read("public").toString("base64"),
      private: tools.read("private").toString("base64"),
    };
  });
}

export function unsealSecret(sealed: SealedSecret): Buffer {
  return underStorageKey((tools) => {
    tools.write("public", Buffer.from(sealed.public, "base64"));
    tools.write("private", Buffer.from(sealed.private, "base64"));
    tools.runAndUnload("load", ["-C", "parent", "-u", "public", "-r", "private", "-c", "object"]);
    return tools.runAndUnload("unseal", ["-c", "object", "-p", "session:session"]);
  });
}

/**
 * Runs `work` with the storage key loaded and a session open. The session is salted with that key and
 * encrypts in both directions, so someone listening on the TPM's bus learns no secret.
 */
function underStorageKey<T>(work: (tools: TpmTools) => T): T {
  return withTpmTools((tools) => {
    tools.derivePrimary("owner", "decrypt", ["-c", "parent"]);
    tools.runAndUnload("startauthsession", ["--hmac-session", "-c", "parent", "-S", "session"]);
    try {
      return work(tools);
    } finally {
      tools.flush("session");
    }
  });
}

/**
 * Whether keys can be sealed on this machine, with a description of the TPM or the reason why not. The
 * maker's name is as the TPM reports it, and is not verified.
 */
export function tpmState(): { usable: boolean; detail: string } {
  try {
    const properties = withTpmTools((tools) => {
      tools.derivePrimary("owner", "decrypt", ["-c", "parent"]);
      return tools.run("getcap", ["properties-fixed"]).toString();
    });
    const [maker, model] = ["MANUFACTURER", "VENDOR_STRING_1"].map((name) =>
      new RegExp(`^TPM2_PT_${name}:\\n.*\\n *value: "(.*)"`, "m").exec(properties)?.[1]?.trim(),
    );
    const kind =
      maker === "IBM" && model === "SW" ? "a software TPM" : `a TPM by ${maker || "an unknown maker"}`;
    return { usable: true, detail: `${kind} at ${tpmAddress()}` };
  } catch (error) {
    return { usable: false, detail: messageWithHint(error) };
  }
}
