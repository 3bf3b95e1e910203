// A fleet without a database: real keys, certificates and homes, and a TLS server on the loopback.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, vi } from "vitest";
import { FleetLink } from "../../src/fleet/member/link.js";
import { type Membership, writeMembership } from "../../src/fleet/member/membership.js";
import { generateTlsKey, type Svid } from "../../src/fleet/member/svid.js";
import { issueCertificate } from "../../src/fleet/server/authority.js";
import { OverseerCredentials, serverOptions } from "../../src/fleet/server/credentials.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { type FleetRole, memberId } from "../../src/policy/orders/names.js";
import { type OrderCommand, signOrder } from "../../src/policy/orders/orders.js";
import { createWorld } from "../support/world.js";

export const DOMAIN = "fleet.test";
export const HOUR_MS = 3_600_000;

export const member = (role: FleetRole, name: string, tenant = "default") => ({
  domain: DOMAIN,
  tenant,
  role,
  name,
});
export const WARDEN = member("warden", "w");

/** Matches an error with that code whose message contains `words`. */
export const refusal = (code: string, words = "") =>
  expect.objectContaining({ code, message: expect.stringContaining(words) });

/** Moves `Date.now()` for the rest of the test. Timers and OpenSSL keep the real time. */
export function moveClock(byMs: number) {
  vi.setSystemTime(Date.now() + byMs);
  onTestFinished(() => void vi.useRealTimers());
}

export function createSecrets() {
  return OverseerSecrets.create(createWorld().home, {
    domain: DOMAIN,
    urls: ["https://127.0.0.1"],
    isSpire: false,
  });
}

export async function issueSvid({ authority }: OverseerSecrets, id: string, lifeMs = HOUR_MS): Promise<Svid> {
  const { key, publicKey } = generateTlsKey();
  return {
    certificate: await issueCertificate(authority, { id, publicKey, lifeMs }),
    key,
    bundle: authority.certificate,
  };
}

export async function overseerSvid(secrets: OverseerSecrets) {
  const credentials = new OverseerCredentials(secrets, undefined);
  await credentials.refresh();
  return credentials.svid;
}

/**
 * Serves with the overseer's TLS settings, and returns the URL. What `respond` returns or throws is sent as
 * JSON.
 */
export async function serve(svid: Svid, respond: (request: IncomingMessage, body) => unknown) {
  const server = createServer(serverOptions(svid), async (request, response) => {
    try {
      response.end(JSON.stringify(await respond(request, JSON.parse((await text(request)) || "null"))));
    } catch ({ code, message }) {
      response.writeHead(403).end(JSON.stringify({ code, message }));
    }
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A home that has joined the fleet as `WARDEN`. */
export async function createWarden(secrets: OverseerSecrets, settings: Partial<Membership> = {}) {
  const { home } = createWorld();
  const svid = await issueSvid(secrets, memberId(WARDEN));
  const keys = secrets.publicKeys;
  writeMembership(home, "warden", {
    urls: [],
    svid,
    signers: [],
    overseers: [],
    keys,
    renewedMs: Date.now(),
    ...settings,
  });
  const link = new FleetLink(home, "warden");
  onTestFinished(() => link.close());
  return link;
}

let lastSerial = 0;

/** An operator whose orders each have a later serial and a later signed time than any before. */
export function createOperator(name: string) {
  const key = new OperatorKey(createWorld().home);
  function order(command: OrderCommand, tenant = "default") {
    moveClock(1);
    return { ...signOrder(command, memberId(member("operator", name, tenant)), key), serial: ++lastSerial };
  }
  return {
    key: key.publicKey,
    order,
    hold: (target: string, level, tenant?: string) =>
      order({ act: "hold", target, level, reason: "" }, tenant),
    publish: (target: string, hash: string | null) => order({ act: "constitution", target, hash }),
  };
}
