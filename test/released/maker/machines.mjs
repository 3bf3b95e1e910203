import { hash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { signLeases } from "../../../dist/fleet/member/lease.js";
import { writeMembership } from "../../../dist/fleet/member/membership.js";
import { generateTlsKey } from "../../../dist/fleet/member/svid.js";
import { encodeJoinToken } from "../../../dist/fleet/member/token.js";
import { issueCertificate } from "../../../dist/fleet/server/authority.js";
import { OverseerSecrets } from "../../../dist/fleet/server/secrets.js";
import { OperatorKey } from "../../../dist/ledger/keys/operator.js";
import { unsealSecret } from "../../../dist/ledger/tpm/sealing.js";
import { constitutionPath, writeLease, writeSyncState } from "../../../dist/policy/orders/fleet-files.js";
import { memberId as spiffeId } from "../../../dist/policy/orders/names.js";
import { signOrder } from "../../../dist/policy/orders/orders.js";
import { parseCheckpoint } from "../../../dist/record/proof/checkpoint.js";
import { startSwtpm } from "../../support/tpm.mjs";
import { HANDED, lorica, OUT, write } from "./commands.mjs";

const HOUR_MS = 3_600_000;

/** An overseer needs PostgreSQL, so its files and the sync process's are written by calling their functions. */
export async function makeFleet() {
  const home = `${OUT}/fleet`;
  await lorica("serve init --url https://overseer.example.invalid", { env: { LORICA_HOME: home } });
  const secrets = OverseerSecrets.read(home);
  const { authority, domain, urls, publicKeys: keys } = secrets;
  if (!authority) throw new Error("the fleet has no authority");
  /** @param {import("../../../dist/policy/orders/names.js").FleetRole} role @param {string} name */
  const idOf = (role, name, isJoining = false) =>
    spiffeId({ domain, tenant: "default", role, name, isJoining });
  const svidOf = async (/** @type {string} */ id) => {
    const { key, publicKey } = generateTlsKey();
    const certificate = await issueCertificate(authority, { id, publicKey, lifeMs: HOUR_MS });
    return { certificate, key, bundle: authority.certificate };
  };

  const [operator, who, holder] = [
    new OperatorKey(home),
    idOf("operator", "on-call"),
    idOf("warden", "laptop"),
  ];
  const membership = { urls, keys, signers: [operator.publicKey], overseers: [], renewedMs: Date.now() };
  writeMembership(home, "warden", { ...membership, svid: await svidOf(holder) });
  writeMembership(home, "person", { ...membership, svid: await svidOf(who) });
  write(
    `${HANDED}/join.token`,
    encodeJoinToken({ urls, ...(await svidOf(idOf("warden", "desktop", true))) }),
  );

  const constitution = "network: { allow: [fleet.example.com] }\n";
  const digest = hash("sha3-256", constitution);
  write(constitutionPath(home, digest), constitution);
  /** @type {import("../../../dist/policy/orders/orders.js").OrderCommand[]} */
  const commands = [
    { act: "hold", target: "*", level: 2, reason: "an audit" },
    { act: "constitution", target: "laptop", hash: digest },
  ];
  const given = commands.map((each, index) => ({
    ...signOrder(each, who, operator),
    serial: index + 1,
  }));
  const [lease] = signLeases(
    [{ version: 1, holder, nonce: "81f3", lasts_ms: HOUR_MS, serial: 2, orders: given }],
    secrets.leaseKey,
  );
  write(`${HANDED}/lease.json`, JSON.stringify(lease));
  const term = { asked: { wallMs: Date.now(), uptimeMs: 0 }, lastsMs: HOUR_MS };
  writeLease(home, {
    warden: "laptop",
    grantor: keys.lease.ed25519,
    orders: given,
    unvouched: [],
    ...term,
  });
  writeSyncState(home, { pid: 2 ** 22, isInTouch: true });

  const note = readFileSync(`${HANDED}/coder.checkpoint`, "utf8");
  write(`${HANDED}/cosigned.checkpoint`, note + secrets.cosign(parseCheckpoint(note)));
  return { witness: keys.witness, orderTag: secrets.tagOf(1, "default", "an order", null) };
}

export async function makeSealedHome() {
  const [home, state] = [`${OUT}/sealed`, `${OUT}/tpm`];
  mkdirSync(state);
  const tpm = await startSwtpm({ state });
  try {
    Object.assign(process.env, tpm.env);
    const options = { env: { LORICA_HOME: home, LORICA_AGENT: "sealed" } };
    await lorica(["memory", "add", "Only this machine opens it"], options);
    await lorica("keys seal", options);
    const { key } = JSON.parse(readFileSync(`${home}/tpm.json`, "utf8"));
    return { unsealedKey: unsealSecret(key).toString("hex") };
  } finally {
    delete process.env.TPM2TOOLS_TCTI;
    await tpm.stop();
    rmSync(`${state}/.lock`, { force: true });
  }
}
