// These need the privileges for eBPF, and fail without them.
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually, processesMarked, watch } from "../support/confined.js";
import { connectGateway } from "../support/mcp.js";
import { createWardedWorld, type WardedWorld } from "../support/warded.js";
import { CLI, PROJECT } from "../support/world.js";
import { ALL, local } from "../warden/gate/servers.js";

const RECORDING = { record: { reads: true } };

/** The observer that a warden has started. */
function observerOf(warden: number | undefined) {
  const isChild = (pid: string) =>
    readFileSync(`/proc/${warden}/task/${warden}/children`, "utf8").split(" ").includes(pid);
  const found = processesMarked(join(PROJECT, "build/lorica-ebpf")).filter(isChild);
  expect(found).toHaveLength(1);
  return Number(found[0]);
}

async function lastRun(world: WardedWorld) {
  const entries = (await world.records("--run", "last")).map((record) => record.context.environment.lorica);
  const events = await world.events("--run", "last");
  return {
    opening: entries.find(({ kind }) => kind === "open"),
    closing: entries.find(({ kind }) => kind === "close"),
    events,
    reads: events.filter(({ op, refused }) => op === "read" && !refused).map(({ path }) => path),
    refusals: events
      .filter(({ refused }) => refused)
      .map(({ op, path, refused, needs }) => [op, path, refused, needs]),
  };
}

describe("the eBPF observer", () => {
  test("seals an allowed read and a refused one, each once, and the chain verifies", async () => {
    const world = createWardedWorld(RECORDING);
    const allowed = world.write("src/allowed.txt", "seen\n");
    const outside = world.write(join(world.userHome, "notes.txt"), "private\n");
    const result = await world.sh(
      "cd src; cat allowed.txt ./allowed.txt missing ../../notes.txt ../../notes.txt",
    );
    expect(result.stdout).toBe("seen\nseen\n");
    expect(result.stderr).toContain(
      `refused  read ${outside} (not readable; allow with --allow-read ${outside})`,
    );

    const { opening, closing, events, reads, refusals } = await lastRun(world);
    expect(opening.sandbox.ebpf).toBe(true);
    expect(closing).toMatchObject({ level: 0, opens: { lost: 0 } });
    expect(reads.filter((path) => path.startsWith(world.root))).toEqual([allowed]);
    expect(refusals).toEqual([["read", outside, "not readable", outside]]);
    const cat = events.find(({ argv }) => argv?.[0] === "cat");
    const read = events.find(({ path }) => path === allowed);
    expect(read.pid).toBe(cat.pid);
    expect(read.at).toBeGreaterThan(cat.at);

    const log = await world.operate("log");
    expect(log).toMatch(/ read +src\/allowed.txt\n/);
    expect(log).not.toContain("libc.so");
    expect(await world.operate("log", "--verbose")).toMatch(/ read +\/.*libc\.so/);
    expect(await world.operate("policy", "suggest")).toContain(`#   files.read: ${outside}`);
    await world.operate("verify");
    expect((await world.run(["cat", outside], { flags: ["--allow-read", outside] })).stdout).toBe(
      "private\n",
    );
  });

  test("reports why each open was refused, and no write twice", async () => {
    const world = createWardedWorld();
    const [env, inVault] = [world.write(".env", "x"), world.write("vault/key", "x")];
    const [vault, key] = [join(world.workspace, "vault"), world.write(join(world.userHome, ".ssh/key"), "x")];
    const linked = world.write(join(world.userHome, "linked.txt"), "x");
    const locked = world.write("locked", "x", 0);
    symlinkSync(linked, join(world.workspace, "link"));
    world.setPolicy({ ...RECORDING, files: { deny: [env, vault, key] } });
    await world.sh(
      `cat .env vault/key ${key} link locked; ls vault; ps aux; echo > locked; echo > .env; echo > /etc/new`,
    );

    expect((await lastRun(world)).refusals.sort()).toEqual(
      [
        ...[env, inVault, key, vault].map((path) => ["read", path, "out of reach", undefined]),
        ["read", linked, "not readable", linked],
        ["read", locked, "permission denied", undefined],
        ["write", locked, "permission denied", undefined],
        ["write", env, "out of reach", undefined],
        ["write", "/etc/new", "not writable", "/etc/new"],
      ].sort(),
    );
  });

  test("reports a read that asks for its file to be created", async () => {
    const world = createWardedWorld(RECORDING);
    const shared = world.write(join(world.userHome, "shared.txt"), "x");
    const script = `const fs = require("fs"); fs.openSync(${JSON.stringify(shared)}, fs.constants.O_CREAT)`;
    expect(await world.run(["node", "-e", script], { flags: ["--allow-read", shared] })).toMatchObject({
      code: 0,
    });
    expect((await lastRun(world)).reads).toContain(shared);
  });

  test("names files by folder descriptor, too deep, and with a credential in the name", async () => {
    const world = createWardedWorld(RECORDING);
    const token = "an-ordinary-looking-value-4711";
    const nested = world.write("tree/a/b/nested.txt", "x");
    const locked = world.write("tree/a/locked", "x", 0);
    world.write(`tree/${token}.txt`, "x");
    world.write(`tree/${"d/".repeat(140)}deep.txt`, "x");
    await world.sh("grep -r y tree; echo | cat /dev/stdin", { env: { SERVICE_TOKEN: token } });

    const { reads, refusals } = await lastRun(world);
    expect(reads).toContain(nested);
    expect(refusals).toEqual([["read", locked, "permission denied", undefined]]);
    expect(reads).toContainEqual(expect.stringMatching(/^\?(?:\/d)+\/deep.txt$/));
    expect(reads).toContainEqual(expect.stringMatching(/tree\/\[redacted.*\.txt$/));
    expect(reads.filter((path) => !/^[/?]/.test(path))).toEqual([]);
    expect(world.stored(token)).toEqual([]);
  });

  test("hears nothing of a process outside, of another sandbox, or of the launcher", async () => {
    const [world, other] = [createWardedWorld(RECORDING), createWardedWorld(RECORDING)];
    const own = world.write("own.txt", "x");
    const marked = world.write("marked-outside.txt", "x");
    const othersOwn = other.write("marked-other.txt", "x");
    const reading = (path: string) => [
      "-c",
      `while :; do : < ${path}; true < ${path}.missing; echo read; sleep 0.01; done`,
    ];
    const neighbours = [
      watch(world.start("sh", reading(marked))),
      other.begin(["sh", ...reading(othersOwn)]),
    ];
    await Promise.all(neighbours.map((neighbour) => neighbour.until("read")));

    const agent = world.begin(["sh", "-c", ": < own.txt; echo waiting; read line"]);
    await agent.until("waiting");
    for (const { output } of neighbours) {
      const before = output().length;
      await eventually(() => expect(output().length).toBeGreaterThan(before + 50));
    }
    agent.child.stdin?.end("\n");
    await agent.done;
    for (const { child } of neighbours) child.kill();
    await Promise.all(neighbours.map(({ done }) => done));

    const { closing, reads } = await lastRun(world);
    expect(reads.filter((path) => !/\/ld\.so\.cache$|\/libc\.so/.test(path))).toEqual([own]);
    // Nothing reached the warden that it then left out.
    expect(closing.opens).toMatchObject({ seen: reads.length, lost: 0 });
    expect((await lastRun(other)).reads).toContain(othersOwn);
  });

  test.each(["observer", "warden"])("counts what is lost while the %s is stopped", async (stopped) => {
    const [READERS, EACH] = [3, 5000];
    const world = createWardedWorld(RECORDING);
    const folder = Array.from({ length: 8 }, () => "f".repeat(200)).join("/"); // Long names fill the ring sooner.
    const files = Array.from({ length: READERS }, (_, index) => world.write(`${folder}/${index}`, "x"));
    // Shell built-ins only, which open nothing else and never wait for the warden.
    const script = `cd ${folder}; echo waiting; read times
      reads() { i=0; while [ $i -lt $times ]; do : < $1; i=$((i + 1)); done; }
      reads 0 | reads 1 | reads 2; echo flooded; read line`;
    const flood = async (times: number) => {
      const agent = world.begin(["sh", "-c", script]);
      await agent.until("waiting");
      const pid = stopped === "warden" ? Number(agent.child.pid) : observerOf(agent.child.pid);
      process.kill(pid, "SIGSTOP");
      agent.child.stdin?.write(`${times}\n`);
      await agent.until("flooded");
      process.kill(pid, "SIGCONT");
      agent.child.stdin?.end("\n");
      return { ...(await agent.done), ...(await lastRun(world)) };
    };
    const idle = await flood(0);
    const { closing, stderr, reads } = await flood(EACH);

    const { seen, lost } = closing.opens;
    expect(lost).toBeGreaterThan(0);
    expect(seen + lost).toBe(idle.closing.opens.seen + READERS * EACH);
    expect([...idle.reads, ...files]).toEqual(expect.arrayContaining(reads));
    expect(idle.stderr).not.toContain("lost");
    expect(stderr).toContain(`lost     ${lost.toLocaleString("en-US")} of`);
    expect(await world.operate("log", "--refusals")).toContain(`LOST     ${lost.toLocaleString("en-US")} of`);
  });

  test("an MCP server's sandbox has one too", async () => {
    const world = createWardedWorld({ ...RECORDING, tools: ALL, servers: { files: local() } });
    const path = world.write(join(world.userHome, "notes.txt"), "private");
    const gateway = await connectGateway(world, { confined: true });
    expect(await gateway.call("files__read", { path })).toBe("error: ENOENT");
    await gateway.client.close();
    await world.wardensGone();
    expect(await world.operate("log", "--refusals")).toMatch(
      /server files of run.*REFUSED +read \S+notes.txt/s,
    );
  });

  test("undo does not take a file that was only read for the run's work", async () => {
    const world = createWardedWorld(RECORDING);
    const mine = world.write("mine.txt", "before");
    const agent = world.begin(["sh", "-c", "cat mine.txt; echo > new.txt; read line"], {
      flags: ["--snapshot"],
    });
    await agent.until("before");
    world.write(mine, "edited meanwhile");
    agent.child.stdin?.end("\n");
    await agent.done;
    await world.lorica(["undo"]);
    expect(existsSync(join(world.workspace, "new.txt"))).toBe(false);
    expect(readFileSync(mine, "utf8")).toBe("edited meanwhile");
  });

  test("the run ends if it dies", async () => {
    const world = createWardedWorld(RECORDING);
    const agent = world.begin(["sh", "-c", "echo waiting; sleep 100"]);
    await agent.until("waiting");
    process.kill(observerOf(agent.child.pid), "SIGKILL");
    expect(await agent.done).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("eBPF observer ended"),
    });
  });

  test("holds no capability, and dies with the warden", async () => {
    const agent = createWardedWorld(RECORDING).begin(["sh", "-c", "echo waiting; sleep 100"]);
    await agent.until("waiting");
    const observer = observerOf(agent.child.pid);
    expect(readFileSync(`/proc/${observer}/status`, "utf8")).toMatch(/CapPrm:\t0+\n/);
    agent.child.kill("SIGKILL");
    await eventually(() => expect(existsSync(`/proc/${observer}/fd/3`)).toBe(false));
  });

  test("without privileges the command never starts, and doctor says off", async () => {
    const world = createWardedWorld(RECORDING);
    const unprivileged = (...args: string[]) =>
      world.exec("setpriv", ["--bounding-set=-sys_admin,-bpf,-perfmon", process.execPath, CLI, ...args]);
    const refused = await unprivileged("run", "--policy", world.policy, "--", "touch", "started");
    expect(refused).toMatchObject({ code: 125, stderr: expect.stringMatching(/may not load it.*as root/s) });
    expect(existsSync(join(world.workspace, "started"))).toBe(false);

    expect(await unprivileged("doctor")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^off +ebpf/m),
    });
    expect(await world.operate("doctor")).toMatch(/^ok +ebpf/m);
    expect(await unprivileged("run", "--", "cat", "/etc/passwd")).toMatchObject({ code: 0 });
    const { opening, reads } = await lastRun(world);
    expect([opening.sandbox.ebpf, reads]).toEqual([undefined, []]);
  });
});
