// Interprets `sslmode` and the related parameters as libpq does. The driver gives them other meanings, so
// they are removed from the URL before it sees them.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions, SecureVersion } from "node:tls";

const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const VARIABLES = {
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcrl: "PGSSLCRL",
  sslcrldir: "PGSSLCRLDIR",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslnegotiation: "PGSSLNEGOTIATION",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  channel_binding: "PGCHANNELBINDING",
  requiressl: "PGREQUIRESSL",
} as const;
const PARAMETERS = [...Object.keys(VARIABLES), "ssl", "sslpassword"];

/** The driver's settings for one connection attempt. */
export interface Attempt {
  readonly ssl: ConnectionOptions | false;
  readonly sslnegotiation: "postgres" | "direct";
}

export const PLAIN: Attempt = { ssl: false, sslnegotiation: "postgres" };

/** Separates the TLS parameters from the rest of a URL. If one is repeated, the last value counts. */
export function splitTls(url: string): { rest: string; given: ReadonlyMap<string, string> } {
  const [, base = url, query = ""] = /^([^?]*)\?(.*)$/s.exec(url) ?? [];
  const given = new Map<string, string>();
  const others = query.split("&").filter((pair) => {
    const [[name = "", value = ""] = []] = new URLSearchParams(pair);
    if (!PARAMETERS.includes(name)) return pair !== "";
    given.set(name, value);
    return false;
  });
  return { rest: others.length > 0 ? `${base}?${others.join("&")}` : base, given };
}

/**
 * The connection attempts to make, in order. Only `allow` and `prefer` have two. No mode checks less than it
 * does in libpq.
 */
export function attemptsFor(host: string, given: ReadonlyMap<string, string>): Attempt[] {
  const setting = (name: keyof typeof VARIABLES): string | undefined =>
    given.get(name) || process.env[VARIABLES[name]] || undefined;
  const isSystem = setting("sslrootcert") === "system";
  const isRequired = setting("requiressl")?.startsWith("1");
  const named =
    given.get("sslmode") ??
    impliedMode(given) ??
    setting("sslmode") ??
    (isSystem ? "verify-full" : isRequired ? "require" : "prefer");
  const mode = named === "no-verify" ? "require" : named; // `no-verify` is the driver's own mode.
  if (!MODES.includes(mode)) throw new Error(`sslmode must be one of ${MODES.join(", ")}`);
  if (isSystem && mode !== "verify-full") throw new Error("sslrootcert=system needs sslmode=verify-full");
  const sslnegotiation = setting("sslnegotiation") ?? "postgres";
  if (sslnegotiation !== "postgres" && sslnegotiation !== "direct")
    throw new Error("sslnegotiation must be postgres or direct");
  if (sslnegotiation === "direct" && MODES.indexOf(mode) < MODES.indexOf("require"))
    throw new Error("sslnegotiation=direct needs sslmode=require or a stricter one");
  if (mode === "disable" && setting("channel_binding") === "require")
    throw new Error("channel_binding=require needs TLS, and sslmode=disable turns that off");
  if (mode === "disable" || host.startsWith("/")) return [PLAIN];

  const ca = isSystem ? undefined : readTlsFile(setting("sslrootcert"), "root.crt");
  if (mode === "verify-ca" && !ca)
    throw new Error("sslmode=verify-ca needs a root: name it with sslrootcert, or use sslmode=verify-full");
  if (setting("sslcrldir")) throw new Error("sslcrldir is not supported; name one file with sslcrl");
  // The driver cannot require channel binding, so the certificate must prove the server's identity instead.
  const isFull = mode === "verify-full" || setting("channel_binding") === "require";
  const cert = readTlsFile(setting("sslcert"), "postgresql.crt");
  const ssl: ConnectionOptions = {
    rejectUnauthorized: isFull || ca !== undefined,
    ...(!isFull && { checkServerIdentity: () => undefined }),
    ca,
    crl:
      (ca || isFull ? readTlsFile(setting("sslcrl"), "root.crl") : undefined)?.match(
        /-----BEGIN X509 CRL-----[^-]+-----END X509 CRL-----/g,
      ) ?? undefined,
    cert,
    key: cert && readTlsFile(setting("sslkey"), "postgresql.key"),
    passphrase: given.get("sslpassword"),
    minVersion: setting("ssl_min_protocol_version") as SecureVersion | undefined,
  };
  const secure: Attempt = { ssl, sslnegotiation };
  if (isFull) return [secure];
  return mode === "allow" ? [PLAIN, secure] : mode === "prefer" ? [secure, PLAIN] : [secure];
}

/**
 * The mode implied by a URL's other TLS parameters. A URL that asks for TLS in this way never falls back to
 * plain text.
 */
function impliedMode(given: ReadonlyMap<string, string>): string | undefined {
  const ssl = given.get("ssl");
  if (["sslrootcert", "sslcert", "sslkey"].some((name) => given.get(name))) return "verify-full";
  if (ssl === "0" || ssl === "false") return "disable";
  if (ssl === "no-verify") return "require";
  if (ssl || given.get("sslnegotiation") === "direct") return "verify-full";
  return given.get("requiressl")?.startsWith("1") ? "require" : undefined;
}

/**
 * Reads the named file, or the default one if it exists. A named file must exist, so that a typo cannot turn
 * a check off.
 */
function readTlsFile(named: string | undefined, usualName: string): string | undefined {
  const path = named ?? join(homedir(), ".postgresql", usualName);
  if (named === undefined && !existsSync(path)) return undefined;
  const text = readFileSync(path, "utf8");
  if (!text.includes("-----BEGIN ")) throw new Error(`${path} is not a PEM file`);
  return text;
}
