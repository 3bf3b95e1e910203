import { OBJECT_ATTRIBUTES, type Tools, withTools } from "./tools.js";

/** A TPM2B_PUBLIC and a TPM2B_PRIVATE, in Base64. Only the TPM that made them can load them. */
export interface SealedSecret {
  readonly public: string;
  readonly private: string;
}

/** Of up to 128 bytes. It is bound to no PCR, so it survives updates, and any system booted on this machine opens it. */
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

/** The session is salted to the storage key and encrypts both ways, so a listener on the bus learns no secret. */
function underStorageKey<T>(work: (tools: Tools) => T): T {
  return withTools((tools) => {
    tools.derivePrimary("owner", "decrypt", ["-c", "parent"]);
    tools.runAndUnload("startauthsession", ["--hmac-session", "-c", "parent", "-S", "session"]);
    try {
      return work(tools);
    } finally {
      tools.flush("session");
    }
  });
}
