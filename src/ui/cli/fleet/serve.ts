// `lorica serve`, which runs a fleet's overseer, and its subcommands.
import { LoricaError } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { hasHybridExchange } from "../../../fleet/member/svid.js";
import { Members } from "../../../fleet/server/members.js";
import { runOverseer } from "../../../fleet/server/overseer.js";
import { REQUEST_BYTES_MIN } from "../../../fleet/server/rate-limiter.js";
import { rotateKeys } from "../../../fleet/server/rotation.js";
import { OverseerSecrets } from "../../../fleet/server/secrets.js";
import { isSealed } from "../../../ledger/keys/home-seal.js";
import { parseDuration, parseSize } from "../../../policy/constitution/values.js";
import { overseerPath } from "../../../policy/orders/fleet-files.js";
import { type FleetRole, requireName, TRUST_DOMAIN } from "../../../policy/orders/names.js";
import { mountConsole } from "../../console/fleet-mount.js";
import { untilInterrupted } from "../terminal/input.js";
import { print, printNote } from "../terminal/output.js";
import { logLine, parseOverseerUrl, printInvitation } from "./common.js";

const LEASE_MS_MIN = 1000;
const CERTIFICATE_MS_MIN = 5000;

interface ServeFlags {
  readonly pg?: string;
  readonly listen?: string;
  readonly lease: string;
  readonly certificateLife: string;
  readonly memberRate: string;
  readonly memberStorage: string;
  readonly svid?: string;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const secrets = OverseerSecrets.read(resolveHome());
  const [leaseMs, certificateMs] = [
    parseDuration(flags.lease, "1h"),
    parseDuration(flags.certificateLife, "365d"),
  ];
  if (leaseMs < LEASE_MS_MIN || certificateMs < CERTIFICATE_MS_MIN)
    throw new LoricaError("USAGE", "a lease lasts at least 1s, and a certificate 5s");
  const memberBytesPerSecond = parseSize(flags.memberRate);
  if (memberBytesPerSecond < REQUEST_BYTES_MIN)
    throw new LoricaError(
      "USAGE",
      `--member-rate is at least ${REQUEST_BYTES_MIN >> 10}K, which is one request a second`,
    );
  await runOverseer({
    mountPages: mountConsole,
    ...parseAddress(flags.listen ?? (new URL(secrets.urls[0] ?? "").port || "443")),
    secrets,
    databaseUrl: requireDatabase(flags),
    svidFolder: flags.svid,
    leaseMs,
    certificateMs,
    memberBytesPerSecond,
    memberBytesMax: parseSize(flags.memberStorage),
    signal: untilInterrupted(),
    onListening: ({ address, port }) =>
      logLine(
        `listening on ${address} port ${port}; ${hasHybridExchange() ? "it offers" : "this Node lacks"} the post-quantum key exchange`,
      ),
    onNote: logLine,
  });
}

export async function init(flags: { url: string[]; domain?: string; spire?: boolean }): Promise<void> {
  const urls = flags.url.map(parseOverseerUrl);
  const domain = flags.domain ?? new URL(urls[0] ?? "").hostname;
  if (!TRUST_DOMAIN.test(domain))
    throw new LoricaError(
      "USAGE",
      `${domain} cannot be a trust domain`,
      "give --domain, in lower-case letters, digits, dots and dashes",
    );
  const home = resolveHome();
  await OverseerSecrets.create(home, { domain, urls, isSpire: flags.spire ?? false });
  printNote(
    `Wrote the fleet's keys to ${overseerPath(home)}. Back it up, and copy it to each overseer.`,
    flags.spire
      ? `Have SPIRE issue spiffe://${domain}/lorica/overseer, then: lorica serve --svid FOLDER`
      : "Next: lorica serve invite operator NAME, then: lorica serve",
  );
}

export async function invite(
  role: FleetRole,
  name: string,
  flags: { pg?: string; tenant: string; expires: string },
): Promise<void> {
  const secrets = OverseerSecrets.read(resolveHome());
  const member = {
    domain: secrets.domain,
    tenant: requireName(flags.tenant, "a tenant"),
    role,
    name: requireName(name, "a member"),
  };
  const lifeMs = parseDuration(flags.expires, "30d");
  const place = { secrets, databaseUrl: requireDatabase(flags), onNote: logLine };
  printInvitation(
    member,
    await Members.openDuring(place, (members) => members.invite(member, lifeMs)),
    flags.expires,
  );
}

export async function rotate(flags: { pg?: string }): Promise<void> {
  const home = resolveHome();
  const { publicKeys } = await rotateKeys(home, requireDatabase(flags), logLine);
  print(`Rotated the fleet's keys. The witness's key is now ${publicKeys.witness}`);
  printNote(
    `Copy ${overseerPath(home)} to every other overseer now: each stops serving until it has that file.`,
    ...(isSealed(home)
      ? [
          "It is sealed to this machine: run `lorica keys unseal` before you copy it, and seal each home again.",
        ]
      : []),
    "Then back up that file and the database again, and destroy the old file's copies.",
  );
}

function requireDatabase({ pg }: { readonly pg?: string }): string {
  if (pg) return pg;
  throw new LoricaError(
    "USAGE",
    "name the database with --pg or LORICA_PG",
    "as in postgresql://lorica@db/lorica",
  );
}

function parseAddress(text: string): { host: string | undefined; port: number } {
  const [, bracketed, plain, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d{1,5})$/.exec(text.trim()) ?? [];
  if (port && Number(port) < 65_536) return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new LoricaError("USAGE", `--listen takes PORT or HOST:PORT, not ${JSON.stringify(text)}`);
}
