import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Signature } from "@solana/kit";
import { expect, onTestFinished, test } from "vitest";
import { runSql, verdictOf, writeChain } from "../ledger/chains.js";
import { startAuthority, startNode } from "../support/anchor-services.js";
import { createWorld } from "../support/world.js";

const PATIENTLY = { timeout: 30_000, interval: 200 };

async function setUp() {
  const world = createWorld();
  const { key, database } = await writeChain(world, "a");
  const lorica = (...args: string[]) => world.lorica([...args, "--agent", "a"]);
  onTestFinished(async () => void (await lorica("anchor", "off")));
  async function bundle() {
    const [header, ...records] = (await lorica("export", "--bundle", "--out", "-")).stdout.trim().split("\n");
    const { checkpoints, ...rest } = JSON.parse(header);
    const save = () =>
      world.write("bundle", [JSON.stringify({ ...rest, checkpoints }), ...records].join("\n"));
    return {
      checkpoints,
      verify: (...flags: string[]) => world.lorica(["verify", save(), "--pubkey", key.publicKey, ...flags]),
    };
  }
  const status = async () => JSON.parse((await lorica("anchor", "status", "--json")).stdout).services[0];
  return { world, database, lorica, bundle, status, pin: ["--pubkey", key.publicKey] };
}

const says = (code: number, text: string) => ({ code, stdout: expect.stringContaining(text) });

test.each(["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"])(
  "a time stamp by a key of %s covers all before it, and OpenSSL agrees",
  async (key) => {
    const { world, lorica, bundle, pin } = await setUp();
    const authority = await startAuthority(world, "tsa", key);
    expect(await lorica("verify")).toMatchObject(says(0, "Not anchored"));
    expect(await lorica("anchor", ...authority.flags)).toMatchObject(says(0, "anchored 4 of 4 records"));
    expect((await lorica("anchor")).code).toBe(0);
    expect(authority.requests).toBe(1);
    await writeChain(world, "a");
    expect(await lorica("verify")).toMatchObject(says(0, "Anchored: the first 4 records existed by 20"));

    const { checkpoints, verify } = await bundle();
    expect(await verify()).toMatchObject(says(0, "Anchor unconfirmed: to trust the authority CN=signer"));
    expect(await verify("--tsa-ca", authority.ca)).toMatchObject(says(0, "says the authority CN=signer"));
    world.write(join(authority.folder, "note"), checkpoints[0].note);
    world.write(join(authority.folder, "token"), Buffer.from(checkpoints[0].anchors[0].token, "base64"));
    expect(String(authority.openssl("ts -verify -data note -in token -token_in -CAfile root.pem"))).toContain(
      "Verification: OK",
    );

    for (const [sequence, verdict] of [
      [1, says(0, "Anchored: it existed by")],
      [6, says(1, "Anchor missing")],
    ] as const) {
      await lorica("prove", `capsule://a/${sequence}`, "--out", "receipt", "--force");
      expect(await world.lorica(["verify", "receipt", ...pin, "--tsa-ca", authority.ca])).toMatchObject(
        verdict,
      );
    }
  },
);

test("a trust file may hold the signer too, and the verdict is OpenSSL's", async () => {
  const { world, lorica, bundle } = await setUp();
  const authority = await startAuthority(world);
  const stranger = await startAuthority(world, "stranger");
  await lorica("anchor", ...authority.flags);
  async function verdicts(...names: string[]) {
    const { checkpoints, verify } = await bundle();
    const { note, anchors } = checkpoints.findLast((each: { anchors?: unknown[] }) => each.anchors?.length);
    world.write(join(authority.folder, "note"), note);
    world.write(join(authority.folder, "token"), Buffer.from(anchors[0].token, "base64"));
    const pem = names.map((name) =>
      name === "stranger" ? stranger.read("root.pem") : authority.read(`${name}.pem`),
    );
    const file = world.write(join(authority.folder, "trust"), Buffer.concat(pem));
    const args = "ts -verify -data note -in token -token_in -CAfile trust".split(" ");
    const { status } = spawnSync("openssl", args, { cwd: authority.folder });
    return [(await verify("--tsa-ca", file)).code, status];
  }
  for (const names of ["signer middle root", "root middle signer", "signer root signer"])
    expect(await verdicts(...names.split(" ")), names).toEqual([0, 0]);
  for (const names of ["signer", "signer stranger"])
    expect(await verdicts(...names.split(" ")), names).toEqual([1, 1]);

  authority.certify("signer", undefined, "-addext extendedKeyUsage=critical,timeStamping");
  await writeChain(world, "a");
  const own = join(authority.folder, "signer.pem");
  expect(await lorica("anchor", ...authority.flags.with(3, own))).toMatchObject(says(0, "anchored 8 of 8"));
  expect(await verdicts("signer")).toEqual([0, 0]);
});

test("a token that is moved, altered, stripped, a stranger's or not an authority's confirms nothing", async () => {
  const { world, lorica, bundle } = await setUp();
  const [authority, stranger] = [await startAuthority(world), await startAuthority(world, "stranger")];
  await lorica("anchor", ...authority.flags);
  await writeChain(world, "a");
  const { checkpoints, verify } = await bundle();
  const [anchor] = checkpoints[0].anchors;
  const token = Buffer.from(anchor.token, "base64");
  const check = (bytes: Buffer) => {
    anchor.token = bytes.toString("base64");
    return verify("--tsa-ca", authority.ca);
  };
  const before = stranger.requests;
  await lorica("anchor");
  await lorica("anchor", ...stranger.flags.with(1, stranger.url.replace("//", "//:hunter22@")));
  expect(stranger.requests).toBe(before + 1);
  expect(await verify("--tsa-ca", stranger.ca)).toMatchObject(says(1, "no valid certificate from the root"));
  const backdated = token.toString("latin1").replace(/20\d\d(\d{10}Z)/, "2001$1");
  expect(await check(Buffer.from(backdated, "latin1"))).toMatchObject(says(1, "Anchor mismatch"));
  expect(await check(Buffer.from(token.with(-1, ~(token.at(-1) ?? 0))))).toMatchObject(
    says(1, "signature is wrong"),
  );
  expect(await check(token.subarray(0, 200))).toMatchObject(says(1, "not a time-stamp token"));

  world.write(join(authority.folder, "token"), token);
  authority.openssl("cms -verify -noverify -inform der -in token -out info");
  const resign = (signer: string, certificates: string) =>
    authority.openssl(
      `cms -sign -binary -nodetach -in info -econtent_type id-smime-ct-TSTInfo -outform der -signer ${signer}.pem -inkey ${signer}.key -certfile ${certificates}`,
    );
  authority.certify("customer", "middle", "-addext extendedKeyUsage=serverAuth");
  expect(await check(resign("customer", "middle.pem"))).toMatchObject(says(1, "may not issue time stamps"));
  authority.certify(
    "self",
    undefined,
    "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=critical,CA:true",
  );
  expect(await check(resign("self", "middle.pem"))).toMatchObject(says(1, "no valid certificate"));

  authority.certify("other", "self", "-addext basicConstraints=critical,CA:true");
  authority.certify("looped", "other", "-addext extendedKeyUsage=critical,timeStamping");
  const circle = authority.openssl(
    "req -config config -x509 -key self.key -subj /CN=self -CA other.pem -CAkey other.key -addext basicConstraints=critical,CA:true",
  );
  world.write(join(authority.folder, "circle.pem"), Buffer.concat([circle, authority.read("other.pem")]));
  expect(await check(resign("looped", "circle.pem"))).toMatchObject(says(1, "no valid certificate"));

  expect((await check(token)).code).toBe(0);
  checkpoints[1].anchors = checkpoints[0].anchors.splice(0);
  expect(await verify()).toMatchObject(says(1, "it is for another checkpoint"));
  checkpoints[1].anchors = [];
  expect(await verify("--tsa-ca", authority.ca, "--json")).toMatchObject(says(1, "Anchor missing"));
});

test("an outage blocks no write, and one anchor later covers what it missed", async () => {
  const { world, lorica, status } = await setUp();
  const authority = await startAuthority(world);
  authority.state = "down";
  const failed = await lorica("anchor", ...authority.flags, "--every", "checkpoint");
  expect(failed).toMatchObject(says(1, "HTTP 503"));
  expect(failed.stdout + failed.stderr).not.toContain("hunter22");
  await writeChain(world, "a");
  expect((await lorica("checkpoint")).code).toBe(0);
  expect(await status()).toMatchObject({ queued: true, anchored_records: 0 });
  authority.state = "up";
  await expect.poll(status, PATIENTLY).toMatchObject({ queued: false, anchored_records: 8, error: null });

  authority.state = "silent";
  await writeChain(world, "a");
  const before = authority.requests;
  expect((await lorica("checkpoint")).code).toBe(0);
  await expect.poll(() => authority.requests, PATIENTLY).toBe(before + 1);
  await writeChain(world, "a");
  expect(await status()).toMatchObject({ queued: true, error: null });
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 16 });
});

test("a daily anchor waits for its day, and the queue outlives an uploader process", async () => {
  const { world, database, lorica, status } = await setUp();
  const authority = await startAuthority(world);
  await lorica("anchor", ...authority.flags, "--every", "day");
  await writeChain(world, "a");
  await lorica("checkpoint");
  expect(await status()).toMatchObject({ queued: false, anchored_records: 4 });
  runSql(database, "UPDATE anchors SET made_ms = made_ms - 86400000");
  await lorica("checkpoint");
  await expect.poll(status, PATIENTLY).toMatchObject({ anchored_records: 8 });

  await writeChain(world, "a");
  runSql(
    database,
    `INSERT INTO anchor_queue VALUES ('rfc3161 ${new URL(authority.url).host}', 9, ${Date.now() - 1}, NULL)`,
  );
  await lorica("checkpoint");
  await expect.poll(status, PATIENTLY).toMatchObject({ queued: false, anchored_records: 12 });
  await lorica("anchor", "off");
  expect(await lorica("verify", "--tsa-ca", authority.ca)).toMatchObject(says(0, "In all, 3 anchors held"));
});

test("a daily anchor is made though the agent has stopped", async () => {
  const { world, database, lorica, status } = await setUp();
  const authority = await startAuthority(world);
  await lorica("anchor", ...authority.flags, "--every", "day");
  await writeChain(world, "a");
  runSql(database, `UPDATE anchors SET made_ms = ${Date.now() - 86_400_000 + 4000}`);
  await lorica("checkpoint");
  await expect.poll(status, PATIENTLY).toMatchObject({ queued: false, anchored_records: 8 });
  expect(authority.requests).toBe(2);
});

test.each([
  ["answer", 0],
  ["request", 0],
  ["request", 200],
] as const)("a memo whose %s was lost is paid for once, %i blocks later", async (loses, blocks) => {
  const { world, lorica, status } = await setUp();
  const node = await startNode(world);
  node.fund();
  node.network.loses = loses;
  expect((await lorica("anchor", ...node.flags)).code).toBe(1);
  Object.assign(node.network, { loses: undefined, height: node.network.height + blocks });
  if (blocks > 0) node.svm.expireBlockhash();
  await lorica("anchor");
  await expect.poll(status, PATIENTLY).toMatchObject({ queued: false, anchored_records: 4 });
  expect(node.svm.getBalance(node.payer)).toBe(1_000_000_000n - 5000n);
  expect((await lorica("verify", "--rpc", node.url)).code).toBe(0);
});

test("a memo runs on the SVM, and is read back only from the node that the verifier names", async () => {
  const { world, lorica, bundle } = await setUp();
  const [node, other] = [await startNode(world), await startNode(world, "6".repeat(44))];
  node.fund();
  expect(await lorica("anchor", ...node.flags)).toMatchObject(says(0, "anchored 4 of 4"));
  await writeChain(world, "a");
  await lorica("anchor");
  expect(node.svm.getBalance(node.payer)).toBe(1_000_000_000n - 10_000n);

  const { checkpoints, verify } = await bundle();
  const [first, second] = checkpoints.map(
    ({ anchors }: { anchors: { transaction: Signature }[] }) => anchors[0],
  );
  expect(String(node.svm.getTransaction(first.transaction))).toContain(hash("sha256", checkpoints[0].note));
  const before = node.requests;
  expect(await lorica("verify")).toMatchObject(says(0, "name a node with --rpc"));
  expect(node.requests).toBe(before);
  expect(await verify("--rpc", node.url)).toMatchObject(
    says(0, "first 8 records existed by 2027-01-15T08:00:00"),
  );
  expect(await verify("--rpc", other.url)).toMatchObject(says(1, "that node serves another"));
  first.transaction = second.transaction;
  expect(await verify("--rpc", node.url)).toMatchObject(says(1, "not the memo of this checkpoint"));
  node.landed.clear();
  expect(await verify("--rpc", node.url)).toMatchObject(says(1, "does not have its transaction"));
  node.state = "down";
  expect((await verify("--rpc", node.url)).code).toBe(2);
});

test("a node that answers 429 is asked again, and one with no history confirms nothing and costs nothing", async () => {
  const { world, lorica, bundle } = await setUp();
  const node = await startNode(world);
  node.fund();
  node.retryAfters.push("");
  expect(await lorica("anchor", ...node.flags)).toMatchObject(says(0, "anchored 4 of 4"));
  const { verify } = await bundle();
  node.retryAfters.push("2");
  const start = performance.now();
  expect(await verify("--rpc", node.url)).toMatchObject(says(0, "Anchored: the first 4"));
  expect(performance.now() - start).toBeGreaterThan(2000);
  node.retryAfters.push("3600");
  expect(await verify("--rpc", node.url)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("HTTP 429"),
  });

  node.history.error = { code: -32603, message: "Internal error" };
  expect((await verify("--rpc", node.url)).code).toBe(2);
  node.history.error = { code: -32019, message: "Failed to query long-term storage" };
  expect(await verify("--rpc", node.url)).toMatchObject(says(1, "unconfirmed: that node does not have"));
  node.history.error = { code: -32011, message: "Transaction history is not available from this node" };
  expect(await verify("--rpc", node.url)).toMatchObject(says(1, "unconfirmed: that node keeps no"));
  await writeChain(world, "a");
  expect(await lorica("anchor")).toMatchObject(says(1, "no memo was sent"));
  expect(node.svm.getBalance(node.payer)).toBe(1_000_000_000n - 5000n);
});

test("a bad wallet or root is refused before it is kept, and an empty wallet waits in the queue", async () => {
  const { world, lorica, status } = await setUp();
  const node = await startNode(world);
  const bytes = JSON.parse(readFileSync(node.wallet, "utf8"));
  for (const [flags, message] of [
    [[], "nowhere to anchor"],
    [["--rpc", node.url], "go together"],
    [["--rpc", "node.test", "--wallet", node.wallet], "must be an http"],
    [["--rpc", node.url, "--wallet", world.write("short", "[1, 2]")], "64 bytes"],
    [["--rpc", node.url, "--wallet", world.write("mixed", `[${bytes.toReversed()}]`)], "do not match"],
    [["--tsa", node.url, "--tsa-ca", node.wallet], "no PEM certificate"],
  ] as const) {
    expect(await lorica("anchor", ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  }
  expect(await status()).toBeUndefined();
  world.write(node.wallet, `\ufeff${JSON.stringify(bytes, null, 2).replaceAll("\n", "\r\n")}`);
  expect(await lorica("anchor", ...node.flags)).toMatchObject(says(1, "simulation failed"));
  node.fund();
  await expect.poll(status, PATIENTLY).toMatchObject({ queued: false, anchored_records: 4 });
});
