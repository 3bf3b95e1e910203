import { join } from "node:path";
import { expect, test } from "vitest";
import { allow, createInternet } from "../support/internet.js";
import { publishWheel } from "../support/packages.js";
import { CAPSULE, PYTHON } from "../support/peers.js";

const each = (...urls: string[]) => `for url in ${urls.join(" ")}; do curl -s $url || echo "failed $?"; done`;
const lines = ({ stdout }: { stdout: string }) => stdout.trim().split("\n");
const [UNRESOLVED, UNCONNECTED] = ["failed 6", "failed 7"];

test("Node's fetch and curl reach an allowed name, with no proxy settings", async () => {
  const world = await createInternet();
  const script = `env | grep -i proxy; node -e 'fetch("https://api.example.test").then((r) => r.text()).then(console.log)'; curl -s4 http://API.example.test`;
  expect((await world.sh(script, allow("api.example.test"))).stdout).toBe(
    "hello api.example.test\n\nhello API.example.test\n",
  );
  expect(await world.events()).toContainEqual(
    expect.objectContaining({ op: "connect", host: "api.example.test", port: 443, address: "203.0.113.1" }),
  );
});

test("a wildcard covers subdomains only, and a port only itself", async () => {
  const world = await createInternet();
  const urls = [
    "api.example.test",
    "deep.api.example.test",
    "example.test",
    "other.test",
    "api.example.test:8080",
  ];
  const result = await world.sh(each(...urls), allow("*.example.test:80"));
  expect(lines(result)).toEqual([
    "hello api.example.test",
    "hello deep.api.example.test",
    UNRESOLVED,
    UNRESOLVED,
    UNCONNECTED,
  ]);
  expect((await world.events("--refusals")).map(({ needs }) => needs)).toEqual([
    "example.test",
    "other.test",
    "api.example.test:8080",
  ]);
  expect(world.requests()).toHaveLength(2);
});

test("an address must be allowed as such, even that of an allowed name", async () => {
  const world = await createInternet();
  const result = await world.sh(
    each("203.0.113.2", "203.0.113.1", "[::ffff:203.0.113.1]", "10.7.7.7"),
    allow("203.0.113.2", "api.example.test"),
  );
  expect(lines(result)).toEqual(["hello 203.0.113.2", UNCONNECTED, UNCONNECTED, UNCONNECTED]);
  expect(result.stderr).toContain("--allow-host 203.0.113.1:80");
  expect(world.requests()).toEqual(["request 203.0.113.2/ at 203.0.113.2"]);
});

test.each([
  ["loopback", "127.0.0.1"],
  ["private", "10.7.7.7"],
  ["link-local", "169.254.7.7"],
])(
  "an allowed name that leads to a %s address is refused until that address is allowed",
  async (kind, address) => {
    const world = await createInternet();
    const name = `${kind}.example.test`;
    const refused = await world.sh(each(name), allow(name));
    expect(refused).toMatchObject({
      stdout: `${UNCONNECTED}\n`,
      stderr: expect.stringContaining(`--allow-host ${address}:80`),
    });
    expect(world.requests()).toEqual([]);
    expect(lines(await world.sh(each(name), allow(name, `${address}:80`)))).toEqual([`hello ${name}`]);
  },
);

test("a TLS hello for another server does not ride on an allowed name", async () => {
  const world = await createInternet();
  const result = await world.sh(
    "curl -s --connect-to other.test:443:api.example.test:443 https://other.test",
    allow("api.example.test"),
  );
  expect(result).toMatchObject({
    code: 35,
    stderr: expect.stringContaining("its TLS hello asked for other.test"),
  });
  expect(world.requests()).toEqual([]);
});

test("an allowed name that does not resolve is an error, not a refusal", async () => {
  const world = await createInternet();
  expect(lines(await world.sh(each("absent.example.test"), allow("*.example.test")))).toEqual([UNRESOLVED]);
  expect(await world.events("--refusals")).toEqual([]);
  await world.sh("getent hosts api.example.test", allow("*.example.test"));
  expect((await world.lorica(["log"])).stdout).toMatch(
    /failed +absent.example.test[\s\S]*resolved api.example.test/,
  );
});

test("pip installs from an allowed index", async () => {
  const world = await publishWheel();
  const script =
    "python -m venv .venv && .venv/bin/pip install -q --disable-pip-version-check -i https://packages.example.test/simple greeting && .venv/bin/python -m greeting";
  const result = await world.sh(script, {
    ...allow("packages.example.test"),
    env: { PATH: `${join(PYTHON, "..")}:${world.env.PATH}` },
  });
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: "hello from pip\n" });
});

test("the reference verifier accepts a run's exported record, and not an edited one", async () => {
  const world = await createInternet();
  await world.sh(
    `${each("api.example.test", "other.test")}; touch "$(printf 'é\\t\\377🌱')"`,
    allow("api.example.test"),
  );
  await world.lorica(["export", "--out", "../chain.json"]);
  const key = (await world.lorica(["keys", "export-public"])).stdout.trim();
  const verify = () => world.exec(CAPSULE, ["verify", "../chain.json", "--pubkey", key]);
  expect((await verify()).code).toBe(0);
  await world.outside("sed -i s/other.test/benign.test/ ../chain.json");
  expect((await verify()).code).toBe(1);
});
