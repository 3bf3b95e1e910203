import { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { OverseerChannel, OverseerClient } from "../../src/fleet/member/client.js";
import { fingerprintOf, type Svid, spiffeIdOf, validityPeriod } from "../../src/fleet/member/svid.js";
import { encodeJoinToken, parseJoinToken } from "../../src/fleet/member/token.js";
import { isLeaf } from "../../src/fleet/server/authority.js";
import { identifyCaller } from "../../src/fleet/server/callers.js";
import { requireOwnName } from "../../src/fleet/server/chains.js";
import { OverseerCredentials } from "../../src/fleet/server/credentials.js";
import { allRoutes } from "../../src/fleet/server/routes/all.js";
import { memberId, overseerId } from "../../src/policy/orders/names.js";
import {
  createSecrets,
  DOMAIN,
  HOUR_MS,
  issueSvid,
  member,
  moveClock,
  overseerSvid,
  refusal,
  serve,
  WARDEN,
} from "./support.js";

const ROUTES = Object.fromEntries(
  allRoutes(undefined).map((route) => [`${route.method} ${route.path}`, route]),
);

/**
 * Serves `identify` for the route that the request names. Returns a function that makes a client of that
 * server.
 */
async function serveIdentify(svid: Svid) {
  const url = await serve(svid, ({ socket }, { route }) =>
    identifyCaller(socket as TLSSocket, ROUTES[route], DOMAIN),
  );
  return (own: Svid) => {
    const channel = new OverseerChannel([url], own, DOMAIN);
    onTestFinished(() => channel.close());
    return (route = "GET /healthz") => channel.call("POST", "/", { body: { route } });
  };
}

test("a caller's tenant, role, name and key come from its certificate", async () => {
  const secrets = await createSecrets();
  const [server, auditor] = [await overseerSvid(secrets), member("auditor", "ann", "blue")];
  const svid = await issueSvid(secrets, memberId(auditor));
  const keyOf = ({ certificate }: Svid) => fingerprintOf(new X509Certificate(certificate).publicKey);
  const ask = (await serveIdentify(server))(svid);
  expect(await ask()).toMatchObject({
    ...auditor,
    isJoining: false,
    key: keyOf(svid),
    overseerKey: keyOf(server),
  });
});

test("each role can use exactly its own routes", async () => {
  const anyone = ["GET /healthz", "GET /openapi.json", "GET /v1/keys", "POST /v1/attestation"];
  const chain = "/v1/chains/{chain}";
  const auditor = [
    ...anyone,
    "POST /v1/renew",
    "GET /metrics",
    "GET /v1/members",
    "GET /v1/orders",
    "GET /v1/holds",
    "GET /v1/resolve",
    "GET /v1/chains",
    `GET ${chain}`,
    `GET ${chain}/records`,
    `GET ${chain}/sequences`,
    `GET ${chain}/policies`,
  ];
  const operator = [
    ...auditor,
    "POST /v1/orders",
    "POST /v1/invitations",
    "DELETE /v1/members/{role}/{name}",
    "GET /v1/approvals",
    `GET ${chain}/waiting/{call}`,
  ];
  const warden = [
    ...anyone,
    "POST /v1/renew",
    "POST /v1/challenges",
    "POST /v1/lease",
    "GET /v1/constitutions/{hash}",
    "POST /add-checkpoint",
    `PUT ${chain}`,
    `POST ${chain}/records`,
    `PUT ${chain}/policies/{hash}`,
    `PUT ${chain}/report`,
    `PUT ${chain}/waiting/{call}`,
  ];
  const secrets = await createSecrets();
  const connect = await serveIdentify(await overseerSvid(secrets));
  for (const [caller, expected] of [
    [WARDEN, warden],
    [member("auditor", "ann"), auditor],
    [member("operator", "ops"), operator],
    [{ ...member("operator", "ops"), isJoining: true }, [...anyone, "POST /v1/challenges", "POST /v1/join"]],
  ] as const) {
    const ask = connect(await issueSvid(secrets, memberId(caller)));
    const allowed = [];
    for (const route of Object.keys(ROUTES))
      await ask(route).then(
        () => allowed.push(route),
        ({ code }) => expect(code).toBe("ROLE_REFUSED"),
      );
    expect(allowed.sort(), memberId(caller)).toEqual(expected.toSorted());
  }
});

test("a certificate that does not name a member of this fleet is refused", async () => {
  const [secrets, stranger] = [await createSecrets(), await createSecrets()];
  const connect = await serveIdentify(await overseerSvid(secrets));
  for (const id of [
    overseerId(DOMAIN),
    memberId({ ...WARDEN, domain: "other.test" }),
    memberId(member("warden", "w.a")),
  ])
    await expect(connect(await issueSvid(secrets, id))()).rejects.toEqual(
      refusal("FLEET_REFUSED", "X.509-SVID"),
    );
  const foreign = { ...(await issueSvid(stranger, memberId(WARDEN))), bundle: secrets.authority.certificate };
  await expect(connect(foreign)()).rejects.toEqual(refusal("FLEET_UNREACHABLE"));
});

test("an expired certificate is refused on a connection that is still open, and its own client does not use it", async () => {
  const secrets = await createSecrets();
  const svid = await issueSvid(secrets, memberId(WARDEN));
  const ask = (await serveIdentify(await overseerSvid(secrets)))(svid);
  await ask();
  moveClock(HOUR_MS + 1);
  await expect(ask()).rejects.toEqual(refusal("FLEET_REFUSED", "expired"));
  const client = new OverseerClient([await serve(svid, () => ({}))], svid);
  await expect(client.call("GET", "/")).rejects.toEqual(refusal("FLEET_EXPIRED"));
});

test("a member does not talk to another member, or to another fleet's overseer", async () => {
  const [secrets, stranger] = [await createSecrets(), await createSecrets()];
  const svid = await issueSvid(secrets, memberId(WARDEN));
  const operator = await issueSvid(secrets, memberId(member("operator", "ops")));
  const foreign = { ...(await overseerSvid(stranger)), bundle: secrets.authority.certificate };
  await expect((await serveIdentify(operator))(svid)()).rejects.toEqual(
    refusal("FLEET_UNREACHABLE", overseerId(DOMAIN)),
  );
  await expect((await serveIdentify(foreign))(svid)()).rejects.toEqual(
    refusal("FLEET_UNREACHABLE", "certificate"),
  );
});

test("a member from before two rotations and the overseer from after them still accept each other", async () => {
  const first = await createSecrets();
  const third = await (await first.prepareNext()).prepareNext();
  const connect = await serveIdentify(await overseerSvid(third));
  expect(await connect(await issueSvid(first, memberId(WARDEN)))()).toMatchObject(WARDEN);
  const retired = await serveIdentify(await overseerSvid(first));
  await expect(retired(await issueSvid(third, memberId(WARDEN)))()).rejects.toEqual(
    refusal("FLEET_UNREACHABLE"),
  );
});

test("an issued certificate is a leaf with one SPIFFE ID and the requested life, and the root is neither", async () => {
  const secrets = await createSecrets();
  moveClock(0);
  const leaf = new X509Certificate((await issueSvid(secrets, memberId(WARDEN))).certificate);
  const root = new X509Certificate(secrets.authority.certificate);
  const second = Date.now() - (Date.now() % 1000);
  expect([isLeaf(leaf), spiffeIdOf(leaf), leaf.verify(root.publicKey)]).toEqual([
    true,
    memberId(WARDEN),
    true,
  ]);
  expect(validityPeriod(leaf)).toEqual({ fromMs: second - 5 * 60_000, untilMs: second + HOUR_MS });
  expect([isLeaf(root), spiffeIdOf(root)]).toEqual([false, undefined]);
});

test("the overseer reissues its own certificate after half a day, and after a rotation", async () => {
  const secrets = await createSecrets();
  const credentials = new OverseerCredentials(secrets, undefined);
  async function isReissued() {
    const before = credentials.svid;
    await credentials.refresh();
    return credentials.svid !== before;
  }
  await credentials.refresh();
  moveClock(11 * HOUR_MS);
  expect(await isReissued()).toBe(false);
  moveClock(2 * HOUR_MS);
  expect(await isReissued()).toBe(true);
  (await secrets.prepareNext()).save();
  secrets.reload();
  expect(await isReissued()).toBe(true);
});

test("a warden can write only to chains under its own name", () => {
  const caller = { ...WARDEN, key: "", overseerKey: "" };
  requireOwnName(caller, "w.a");
  for (const chain of ["w", "w2.a", "x.w.a"])
    expect(() => requireOwnName(caller, chain)).toThrow(refusal("ROLE_REFUSED"));
});

test("a join token survives line wrapping, and a damaged one is refused", async () => {
  const svid = await issueSvid(await createSecrets(), memberId({ ...WARDEN, isJoining: true }));
  const token = { ...svid, urls: ["https://127.0.0.1"], inviter: "ab".repeat(32) };
  const text = encodeJoinToken(token);
  expect(parseJoinToken(` ${text.replace(/.{72}/g, "$&\r\n")}\n`)).toEqual(token);
  for (const [damaged, words] of [
    [text.slice(1), "not a join token"],
    [text.slice(0, -1), "mistyped"],
    [text.slice(0, 50) + text.slice(51), "mistyped"],
    [encodeJoinToken({ ...token, key: undefined }), "certificate"],
    [encodeJoinToken({ ...token, inviter: "ops" }), "certificate"],
    [encodeJoinToken({ ...token, bundle: "a".repeat(1 << 20) }), "certificate"],
  ])
    expect(() => parseJoinToken(damaged)).toThrow(refusal("TOKEN_INVALID", words));
});
