import { execFileSync } from "node:child_process";
import { ECDH, generateKeyPairSync, randomBytes, randomUUID, sign } from "node:crypto";
import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isSealed, setSealing } from "../../src/ledger/keys/home-seal.js";
import { readSecretFile, writeSecretFile } from "../../src/ledger/keys/secret-file.js";
import { createQuote, describeTpm } from "../../src/ledger/tpm/attestation.js";
import { isTpmDevice } from "../../src/ledger/tpm/locations.js";
import { measureCode } from "../../src/ledger/tpm/measurement.js";
import { type Quote, quoteFlaw } from "../../src/ledger/tpm/quote.js";
import { sealSecret, tpmState, unsealSecret } from "../../src/ledger/tpm/sealing.js";
import { createAttestingWorld } from "../support/attested.js";
import { connectGateway } from "../support/mcp.js";
import { bytesUnder } from "../support/memory.js";
import { type Swtpm, startSwtpm } from "../support/tpm.mjs";
import { createWardedWorld } from "../support/warded.js";
import { createWorld, PROJECT, type World } from "../support/world.js";

const MEASUREMENT = { code: "c0".repeat(32), constitution: "1a".repeat(32) };
const OTHER_DIGEST = "07".repeat(32);

/** It becomes this process's TPM too. */
async function useTpm(): Promise<Swtpm> {
  const tpm = await startSwtpm({ logsBus: true });
  vi.stubEnv("TPM2TOOLS_TCTI", tpm.env.TPM2TOOLS_TCTI);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    return tpm.stop();
  });
  return tpm;
}

async function createMachine() {
  const [tpm, world] = [await useTpm(), createWardedWorld({})];
  Object.assign(world.env, tpm.env, { LORICA_AGENT: "a" });
  const read = (path: string) => readFileSync(join(world.home, path), "utf8");
  const doctor = async (env = {}) =>
    JSON.parse((await world.lorica(["doctor", "--json"], { env })).stdout).findings.find(
      ({ name }: { name: string }) => name === "tpm",
    );
  return { ...world, tpm, read, doctor };
}

function tpm2(...args: string[]): string {
  return execFileSync("tpm2", args, { encoding: "utf8", stdio: "pipe" });
}

/** Runs `body` in a process of its own, with the TPM code of the installation at `root` as `tpm`. */
async function inProcess(world: World, body: string, env = {}, root = PROJECT) {
  const modules = [
    "dist/ledger/tpm/measurement.js",
    "dist/ledger/tpm/attestation.js",
    "dist/ledger/tpm/sealing.js",
  ].map((path) => `...(await import("${join(root, path)}"))`);
  const program = `const tpm = { ${modules} }; console.log(JSON.stringify(${body}))`;
  const result = await world.exec(process.execPath, ["--input-type=module", "-e", program], { env });
  expect(result).toMatchObject({ code: 0, stderr: "" });
  return JSON.parse(result.stdout);
}

describe("sealing", () => {
  test("a sealed key attests commits, and checking them needs no TPM", async () => {
    const tpm = await useTpm();
    const world = await createAttestingWorld();
    Object.assign(world.env, tpm.env);
    await world.commitInRun("c a");
    await world.operate("keys", "seal");
    await world.attest();
    const key = await world.key();
    Object.assign(world.env, { TPM2TOOLS_TCTI: undefined });
    expect(await world.check("HEAD", ["--pubkey", key])).toMatchObject({ code: 0 });
  });

  test("a sealed home holds no secret, works after a restart, is useless elsewhere, and unseals", async () => {
    const world = await createMachine();
    const { home, read, operate } = world;
    await operate("memory", "add", "likes green tea");
    await operate("memory", "key");
    const [member, overseer] = [randomUUID(), randomUUID()];
    writeSecretFile(home, join(home, "fleet/person.json"), JSON.stringify({ member }));
    writeSecretFile(home, join(home, "overseer.json"), JSON.stringify({ overseer }));
    const files = ["agents/a/identity.json", "agents/a/memory/vault.key", "operator.json"];
    const plain = files.map(read);
    const [identity, vault, operator] = plain.map((text) => JSON.parse(text));
    const secrets = [
      ...Object.values(identity.epochs[0].secret),
      vault.key,
      operator.secret,
      member,
      overseer,
    ];
    world.write(join(home, `agents/a/identity.json.${randomUUID()}.tmp`), read("agents/a/identity.json"));
    const found = () => secrets.filter((secret) => bytesUnder(home).includes(secret));
    expect(found()).toHaveLength(6);
    expect(await world.doctor()).toMatchObject({
      status: "off",
      detail: expect.stringContaining("available"),
    });

    expect(await operate("keys", "seal")).toContain("sealed to a software TPM");
    expect(found()).toEqual([]);
    for (const file of files) expect(statSync(join(home, file)).mode & 0o777).toBe(0o600);
    expect(await world.doctor()).toMatchObject({ status: "ok", detail: expect.stringContaining("in force") });

    await world.tpm.restart();
    const gateway = await connectGateway(world, { confined: true });
    expect(await gateway.call("lorica__memory_search", { query: "tea" })).toContain("likes green tea");
    await gateway.client.close();

    const other = await startSwtpm();
    onTestFinished(other.stop);
    const copy = { ...other.env, LORICA_HOME: join(world.root, "copy") };
    cpSync(home, copy.LORICA_HOME, { recursive: true });
    for (const command of ["run -- touch started", "memory search tea", "keys unseal"]) {
      const { code, stderr } = await world.lorica(command.split(" "), { env: copy });
      expect(code, command).not.toBe(0);
      expect(stderr, command).toMatch(/sealed by another TPM.*\n.*lorica keys unseal/);
    }
    expect(existsSync(join(world.workspace, "started"))).toBe(false);
    expect(await world.doctor(copy)).toMatchObject({ status: "failed" });
    const noTpm = { ...copy, TPM2TOOLS_TCTI: `device:${join(world.root, "none")}` };
    for (const command of ["verify", "keys export-public", "log"])
      expect(await world.lorica(command.split(" "), { env: noTpm }), command).toMatchObject({ code: 0 });

    await operate("keys", "unseal");
    expect(files.map(read)).toEqual(plain);
    expect([found().length, isSealed(home), existsSync(join(home, "tpm.json"))]).toEqual([6, false, false]);
    const withoutTpm = { env: { ...noTpm, LORICA_HOME: home } };
    expect((await world.lorica(["memory", "search", "tea"], withoutTpm)).stdout).toContain("green tea");
    expect(await operate("log")).toMatch(/: sealing the keys.*: unsealing the keys/s);
  });

  test("keys that are made later are sealed, and sealing again finishes what a crash left", async () => {
    const world = await createMachine();
    await world.operate("keys", "rotate", "--agent", "early");
    setSealing(world.home, true); // The first step of the command.
    expect(await world.doctor()).toMatchObject({ status: "weak", detail: expect.stringContaining("early") });

    const moved = { LORICA_AGENT: "moved", LORICA_VAULT_KEY: join(world.root, "moved.key") };
    await Promise.all([
      world.operate("memory", "add", "likes green tea"),
      world.lorica(["memory", "add", "likes coffee"], { env: moved }),
    ]);
    await Promise.all([world.operate("keys", "rotate"), world.operate("memory", "key", "--key-file")]);
    await world.operate("society", "found", "guild");
    await world.operate("society", "join");
    for (const file of [
      "agents/a/identity.json",
      "agents/a/memory/vault.key",
      "agents/a/membership.json",
      "operator.json",
    ])
      expect(JSON.parse(world.read(file)).format, file).toBe("lorica-sealed");

    expect(await world.operate("keys", "seal")).toContain(
      "vault of moved, which opens with a key file outside",
    );
    expect(JSON.parse(world.read("agents/early/identity.json")).format).toBe("lorica-sealed");
    expect(await world.operate("memory", "search", "tea")).toContain("green tea");
    expect(await world.operate("verify")).toContain("PASS");
  });

  test("a secret file is read transparently, and refused once it is altered", async () => {
    const { home, write } = createWorld();
    const tpm = await useTpm();
    const path = join(home, "overseer.json");
    setSealing(home, true);
    await tpm.stop(); // A process asks once.
    expect(() => readSecretFile(path)).toThrow(expect.objectContaining({ code: "ENOENT" }));
    writeSecretFile(home, path, "zanzibar é", "beside");
    expect(readSecretFile(path)).toBe("zanzibar é");
    const envelope = JSON.parse(readFileSync(path, "utf8"));
    const changes = [
      { version: 2 },
      { public: "x" },
      { key: null },
      { ciphertext: "AAAA" },
      { tag: "AAAAAA==" },
    ];
    for (const change of changes) {
      write(path, JSON.stringify({ ...envelope, ...change }));
      expect(() => readSecretFile(path)).toThrow("version" in change ? "from a later Lorica" : "is damaged");
    }
  });

  test("a secret does not cross the bus in the clear, and nothing stays loaded", async () => {
    const tpm = await useTpm();
    const secret = randomBytes(32);
    const sealed = sealSecret(secret);
    expect(unsealSecret(sealed)).toEqual(secret);
    const bus = readFileSync(tpm.busLog, "utf8").replace(/\s/g, "").toLowerCase();
    expect(bus).toContain(Buffer.from(sealed.public, "base64").toString("hex"));
    expect(bus).not.toContain(secret.toString("hex"));
    expect(tpm2("getcap", "handles-transient") + tpm2("getcap", "handles-saved-session")).toBe("");
  });

  test("a sandbox gets no TPM settings, sees none, and cannot be given one", async () => {
    const world = await createMachine();
    const look = `echo "[$TPM2TOOLS_TCTI]"; ls /dev | grep tpm; test -S ${world.tpm.socket} && echo socket`;
    expect((await world.sh(look)).stdout).toBe("[]\n");
    const device = world.write(join(world.root, "device"), "");
    const env = { TPM2TOOLS_TCTI: `device:${device}` };
    expect(await world.run(["true"], { flags: ["--allow-write", device], env })).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("is a TPM"),
    });
    expect(["/dev/tpm0", "/dev/tpmrm1", "/dev/tty"].map(isTpmDevice)).toEqual([true, true, false]);
  });
});

describe("a TPM", () => {
  test("serves several processes at once, though it was left full", async () => {
    const [world, tpm] = [createWorld(), await useTpm()];
    const { key } = describeTpm();
    const sealed = JSON.stringify(sealSecret(Buffer.from("zanzibar")));
    for (let slot = 0; slot < 3; slot++) tpm2("createprimary", "-G", "ecc", "-c", join(world.root, "left"));
    const challenge = Buffer.alloc(32, 1);
    await Promise.all(
      ["a", "b", "c", "d"].map(async (digit) => {
        const own = { ...MEASUREMENT, code: digit.repeat(64) };
        const body = `[tpm.createQuote(${JSON.stringify(own)}, Buffer.alloc(32, 1)), String(tpm.unsealSecret(${sealed}))]`;
        const [made, secret] = await inProcess(world, body, tpm.env);
        expect([quoteFlaw(made, { ...own, key }, challenge), secret]).toEqual([undefined, "zanzibar"]);
      }),
    );
  });

  test("that cannot be used says why", async () => {
    const tpm = await useTpm();
    expect(tpmState()).toEqual({ usable: true, detail: `a software TPM at ${tpm.env.TPM2TOOLS_TCTI}` });
    tpm2("changeauth", "-c", "owner", "password");
    expect(tpmState()).toEqual({ usable: false, detail: expect.stringContaining("has a password") });
    await tpm.stop();
    expect(tpmState()).toEqual({ usable: false, detail: expect.stringContaining("no TPM answers") });
    vi.stubEnv("TPM2TOOLS_TCTI", `device:${tpm.socket}`);
    expect(() => describeTpm()).toThrow(expect.objectContaining({ code: "TPM_ABSENT" }));
  });
});

describe("a quote", () => {
  async function quoted() {
    const tpm = await useTpm();
    const challenge = randomBytes(32);
    return {
      tpm,
      challenge,
      expected: { ...MEASUREMENT, ...describeTpm() },
      made: createQuote(MEASUREMENT, challenge),
    };
  }

  test("passes here and in tpm2_checkquote, and both refuse a replay", async () => {
    const { made, expected, challenge } = await quoted();
    expect(quoteFlaw(JSON.parse(JSON.stringify(made)), expected, challenge)).toBeUndefined();
    expect(quoteFlaw(made, expected, randomBytes(32))).toContain("another challenge");

    const { root, write } = createWorld();
    const file = (name: string, hex: string) => write(name, Buffer.from(hex, "hex"));
    const spki = `3059301306072a8648ce3d020106082a8648ce3d030107034200${ECDH.convertKey(expected.key, "prime256v1", "hex", "hex")}`;
    const pem = `-----BEGIN PUBLIC KEY-----\n${Buffer.from(spki, "hex").toString("base64")}\n-----END PUBLIC KEY-----\n`;
    const pcrs = join(root, "pcrs");
    tpm2("pcrread", "sha256:0,1,2,3,4,5,6,7,23", "-F", "serialized", "-o", pcrs);
    const given = [
      "-u",
      write("key.pem", pem),
      "-m",
      file("attest", made.attest),
      "-f",
      pcrs,
      "-g",
      "sha256",
    ];
    const check = (nonce: Buffer) =>
      tpm2("checkquote", ...given, "-s", file("signature", made.signature), "-q", nonce.toString("hex"));
    expect(check(challenge)).toContain("23:");
    expect(() => check(randomBytes(32))).toThrow(/nonce/);
  });

  test("says which of key, code, constitution and boot differs", async () => {
    const { tpm, made, expected, challenge } = await quoted();
    for (const name of ["code", "constitution", "boot"] as const)
      expect(quoteFlaw(made, { ...expected, [name]: OTHER_DIGEST }, challenge)).toBe(
        `the quote's ${name} is ${expected[name]}, not ${OTHER_DIGEST}`,
      );
    for (const claim of [
      { code: OTHER_DIGEST },
      { constitution: OTHER_DIGEST },
      { boot_pcrs: "07".repeat(256) },
    ])
      expect(quoteFlaw({ ...made, ...claim }, { ...expected, ...claim }, challenge)).toContain("do not hold");

    tpm2("pcrextend", `7:sha256=${OTHER_DIGEST}`);
    const otherBoot = createQuote(MEASUREMENT, challenge);
    expect(quoteFlaw(otherBoot, expected, challenge)).toContain("quote's boot is");
    expect(quoteFlaw(otherBoot, { ...expected, boot: undefined }, challenge)).toBeUndefined();
    await tpm.restart();
    expect(quoteFlaw(createQuote(MEASUREMENT, challenge), expected, challenge)).toBeUndefined();

    await useTpm();
    const foreign = createQuote(MEASUREMENT, challenge);
    expect(quoteFlaw(foreign, expected, challenge)).toContain("quote's key is");
    expect(quoteFlaw({ ...foreign, key: expected.key }, expected, challenge)).toContain("signature");
  });

  test("that is well signed is still refused for its magic, type, selection or length", async () => {
    const { made, expected, challenge } = await quoted();
    const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const point = publicKey.export({ format: "der", type: "spki" }).subarray(-65);
    const key = String(ECDH.convertKey(point, "prime256v1", undefined, "hex", "compressed"));
    const flawOf = (attest: string) => {
      const signature = sign("sha256", Buffer.from(attest, "hex"), privateKey).toString("hex");
      return quoteFlaw({ ...made, key, attest, signature }, { ...expected, key }, challenge);
    };
    expect(flawOf(made.attest)).toBeUndefined();
    expect(flawOf(made.attest.replace(/^ff/, "00"))).toContain("not generated by the TPM");
    expect(flawOf(made.attest.replace("ff5443478018", "ff5443478017"))).toContain("other than a quote");
    expect(flawOf(made.attest.replace("000b03ff0080", "000b03ff0001"))).toContain("other PCRs");
    expect(flawOf(`${made.attest}00`)).toContain("do not hold");
    for (let end = 0; end < made.attest.length; end += 2)
      expect(flawOf(made.attest.slice(0, end))).toBeTypeOf("string");
  });

  test("of garbage, or with any one bit changed, has a flaw", async () => {
    const { made, expected, challenge } = await quoted();
    const field = fc.constantFrom(...(Object.keys(made) as (keyof Quote)[]));
    const replaced = fc.tuple(field, fc.jsonValue()).map(([name, value]) => ({ ...made, [name]: value }));
    const flipped = fc.tuple(field, fc.nat(), fc.nat(3)).map(([name, place, bit]) => {
      const digits = [...made[name]];
      const at = place % digits.length;
      digits[at] = (Number.parseInt(digits[at] ?? "", 16) ^ (1 << bit)).toString(16);
      return { ...made, [name]: digits.join("") };
    });
    const refused = (garbage: unknown) => {
      expect(quoteFlaw(garbage, expected, challenge)).toBeTypeOf("string");
    };
    fc.assert(fc.property(fc.oneof(fc.anything(), replaced, flipped), refused), { seed: 23, numRuns: 1500 });
    refused({ ...made, attest: "00".repeat(1e7) });
  });
});

test("two installations measure alike, until a module, a cache or the launcher changes", async () => {
  const world = createWorld();
  const root = join(world.root, "installed");
  for (const name of ["package.json", "dist", "build/lorica-launcher"])
    cpSync(join(PROJECT, name), join(root, name), { recursive: true });
  const measure = () => inProcess(world, "tpm.measureCode()", {}, root);
  const digests = [await measure()];
  expect(digests).toEqual([measureCode()]);
  for (const name of ["dist/warden/run.js", "dist/bin/bundle.cache"]) {
    appendFileSync(join(root, name), " ");
    digests.push(await measure());
  }
  rmSync(join(root, "build"), { recursive: true });
  expect(new Set([...digests, await measure()]).size).toBe(4);
});
