// The C under AddressSanitizer and UndefinedBehaviorSanitizer.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { planFrames } from "../../src/sandbox/launcher/plan.js";
import { encodeFrame } from "../../src/sandbox/launcher/wire.js";
import { SCALE, SEED } from "../fuzz/campaign.js";
import { mutate, seeded } from "../fuzz/mutate.js";
import { createConfinedWorld, listen } from "../support/confined.js";
import { createWorld, PROJECT } from "../support/world.js";

const RUNS = 200;
const FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-g", "-Wall", "-Wextra", "-Werror"];
const SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

/** An installation whose launcher has the sanitizers, and the harnesses beside it. */
const installed = mkdtempSync(join(tmpdir(), "lorica-sanitized-"));
const built = (name: string) => join(installed, "build", name);
afterAll(() => rmSync(installed, { recursive: true }));

beforeAll(async () => {
  mkdirSync(built(""));
  for (const name of ["package.json", "dist"])
    cpSync(join(PROJECT, name), join(installed, name), { recursive: true });
  symlinkSync(join(PROJECT, "node_modules"), join(installed, "node_modules"));
  const cc = (...args: string[]) =>
    promisify(execFile)(process.env.CC || "cc", [...FLAGS, ...args], { cwd: built("") });
  const own = (name: string) => join(PROJECT, "test/fuzz/native", name);
  const sources = readdirSync(join(PROJECT, "native")).filter((name) => name.endsWith(".c"));
  await cc(...SANITIZERS, "-c", own("harness.c"), ...sources.map((name) => join(PROJECT, "native", name)));
  const objects = sources.map((name) => name.replace(/c$/, "o"));
  const linked = objects.filter((name) => !["main.o", "observer.o"].includes(name));
  await cc(...SANITIZERS, "-o", "lorica-launcher", ...objects);
  await cc(...SANITIZERS, "-o", "launcher", own("launcher.c"), "harness.o", ...linked);
  await cc(...SANITIZERS, "-o", "ebpf", own("ebpf.c"), "harness.o", "wire.o");
});

function words(...values: number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}

/** struct outer { int other; union { int other; int wanted; }; }, with the union at byte 8 and `wanted` 4 further. */
function typeDescription(): Buffer {
  const names = Buffer.from("\0outer\0other\0wanted\0");
  const types = Buffer.concat([
    words(0, 1 << 24, 4, 32),
    words(0, (5 << 24) | 2, 8, 7, 1, 0, 13, 1, 32),
    words(1, (4 << 24) | 2, 16, 7, 1, 0, 0, 2, 64),
  ]);
  return Buffer.concat([words(0x1eb9f, 24, 0, types.length, types.length, names.length), types, names]);
}

const PLAN = planFrames({
  command: ["none", "é"],
  environment: { A: "b" },
  directory: "/area",
  mounts: [
    { kind: "tmpfs", path: "/a" },
    { kind: "tmpfs", path: "/b", argument: "c" },
  ] as never,
  guarded: ["/a/b"],
  cgroups: ["/c"],
  processes: 9,
  freezer: "/f",
  lineage: true,
});
const PATHS = [
  "a/b/file",
  "./up/area//near/../b/new",
  "/area/far/b/file",
  "loop/x",
  "long/long/a",
  "/proc/self/cwd/near",
  "/proc/thread-self/root/area/a",
];

const TARGETS: [program: string, target: string, samples: (string | Buffer)[]][] = [
  ["launcher", "frame", [encodeFrame(["settle", "7", "", "inside"])]],
  ["launcher", "plan", [Buffer.concat(PLAN.map(encodeFrame))]],
  ["launcher", "path", PATHS.map((path) => `${path}\0`)],
  ["launcher", "arguments", ["sh\0-c\0\0echo é\0"]],
  [
    "launcher",
    "address",
    [
      words(0x50000002, 0x010200c0, 0, 0),
      words(0x5000000a, 0, 0xb80d0120, 0, 0, 1, 0),
      "\x01\0near/socket\0",
    ],
  ],
  ["launcher", "status", ["\nState:\tZ\n", "a\\\rTgid: 1"]],
  ["ebpf", "btf", [typeDescription()]],
  ["ebpf", "event", ["file\0b\0a\0", "b/../c\0area\0", "/a/b\0"]],
];

async function fuzz(program: string, target: string, given: (string | Buffer)[], runs: number) {
  const world = createWorld();
  const tree = join(world.root, "tree");
  world.write(join(tree, "area/a/b/file"), "");
  mkdirSync(join(tree, "proc"));
  const links = { near: "a/b", far: "/area/a", up: "..", loop: "loop", long: `${"./".repeat(2000)}.` };
  for (const [name, to] of Object.entries(links)) symlinkSync(to, join(tree, "area", name));
  const [random, samples] = [seeded(SEED), given.map((sample) => Buffer.from(sample))];
  const inputs = Array.from({ length: runs }, () => mutate(random, samples));
  const { code, stdout, stderr } = await world.exec(built(program), [target, tree], {
    input: Buffer.concat(inputs.flatMap((input) => [words(input.length), input])),
    env: { ASAN_OPTIONS: "quarantine_size_mb=1" }, // Else each fork costs more than the last.
  });
  const failed = inputs[Number(/^input (\d+)/m.exec(stderr)?.[1])];
  return { code, accepted: Number(stdout), stderr: stderr + (failed?.toString("hex", 0, 400) ?? "") };
}

test.each(TARGETS)(
  "the %s's parser of each %s accepts or refuses every mutation",
  async (program, target, samples) => {
    const { accepted, ...ending } = await fuzz(program, target, samples, RUNS * SCALE);
    expect(ending).toEqual({ code: 0, stderr: "" });
    expect(accepted).toBeGreaterThan(0);
    if (SCALE > 1) console.log(`${target}: ${accepted} accepted, ${RUNS * SCALE - accepted} refused`);
  },
  60_000 * SCALE,
);

test.each([
  ["overrun", "heap-buffer-overflow"],
  ["overflow", "signed integer overflow"],
])("a planted %s is found", async (target, report) => {
  const { code, stderr } = await fuzz("launcher", target, ["\x01a"], RUNS);
  expect(code).toBe(1);
  expect(stderr).toContain(report);
});

test("the launcher itself bears odd paths and arguments, and goes on recording", async () => {
  const world = createConfinedWorld();
  const source = join(PROJECT, "test/fuzz/native/odd-calls.c");
  await world.outside(`${process.env.CC || "cc"} ${FLAGS.join(" ")} -o odd-calls '${source}'`);
  const host = `127.0.0.1:${await listen(createServer((_, response) => response.end("answered")))}`;
  const job = `./odd-calls && rm -r odd && node -e 'fetch("http://${host}").then((r) => r.text()).then(console.log)'`;
  const command = [
    join(installed, "dist/bin/lorica.cjs"),
    "run",
    "--allow-host",
    host,
    "--",
    "sh",
    "-c",
    job,
  ];
  const { code, stdout, stderr } = await world.exec(process.execPath, command);
  expect(stderr).not.toMatch(/Sanitizer|runtime error/);
  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: "answered\n" });
  const events = JSON.stringify(await world.events());
  expect(events).toContain("[more arguments]");
  expect(events).toContain(`${world.workspace}/last`);
});
