import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { createConfinedWorld, eventually, PROBE, processesMarked } from "../support/confined.js";
import { CLI, PROJECT } from "../support/world.js";

const { EPERM, ENOSYS, EAFNOSUPPORT } = constants.errno;
const uniqueSeconds = () => `60.${randomInt(1e9)}`;
const childrenOf = (pid: unknown) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim();

describe("it feels like no sandbox", () => {
  test("pipes carry bytes unchanged, and Lorica writes nothing to stdout", async () => {
    const input = "é\0\r\n".repeat(500_000);
    const result = await createConfinedWorld().sh("cat; echo note >&2", { input });
    expect(result.stdout === input).toBe(true);
    expect(result.stderr).toMatch(/^note\nlorica: run/);
  });

  test("arguments arrive as given, flags and empty ones too", async () => {
    const result = await createConfinedWorld().lorica([
      "run",
      "-q",
      "printf",
      "[%s]",
      "",
      "a b",
      "--help",
      "--agent",
      "--",
    ]);
    expect(result).toEqual({ code: 0, stdout: "[][a b][--help][--agent][--]", stderr: "" });
  });

  test.each([
    ["exit 7", 7],
    ["kill -TERM $$", 143],
    ["kill -KILL $$", 137],
  ])("`%s` gives %i", async (script, code) => {
    expect((await createConfinedWorld().sh(script)).code).toBe(code);
  });

  test("a closed pipe ends the writer", async () => {
    expect(await createConfinedWorld().outside(`node ${CLI} run -- yes | head -n 1`)).toBe("y\n");
  });

  test("a command that cannot start gives the shell's codes, and says why", async () => {
    const world = createConfinedWorld();
    expect(await world.run(["no-such-program"])).toMatchObject({
      code: 127,
      stderr: expect.stringContaining("command not found"),
    });
    expect((await world.run([world.write("plain.txt", "")])).code).toBe(126);
    const outside = world.write(join(world.userHome, "tool"), "#!/bin/sh\n", 0o755);
    expect((await world.run([outside])).stderr).toContain(`--allow-read ${outside}`);
  });

  test.each(["INT", "TERM", "HUP", "USR1"] as const)("SIG%s reaches the command", async (name) => {
    const run = createConfinedWorld().begin([
      "sh",
      "-c",
      `trap 'exit 42' ${name}; echo ready; while :; do sleep 0.1; done`,
    ]);
    await run.until("ready");
    run.child.kill(`SIG${name}`);
    expect((await run.done).code).toBe(42);
  });

  test("signals do not make observed calls fail", async () => {
    const result = await createConfinedWorld().sh(
      "set -e; for i in $(seq 300); do true & echo $i > f; mkdir d; rmdir d; done",
    );
    expect(result.code).toBe(0);
  });
});

describe("nothing outlives the run", () => {
  const daemon = (mark: string) => `(trap '' TERM HUP; setsid sleep ${mark} > /dev/null 2>&1 &)`;

  test("when the command exits", async () => {
    const mark = uniqueSeconds();
    const run = createConfinedWorld().begin(["sh", "-c", `${daemon(mark)}; read line`]);
    await eventually(() => expect(processesMarked(mark)).toHaveLength(1));
    run.child.stdin?.end("\n");
    await run.done;
    expect(processesMarked(mark)).toEqual([]);
  });

  test.each([
    ["the warden", 0],
    ["the launcher", 1],
    ["init", 2],
  ])("when %s is killed", async (_, generations) => {
    const world = createConfinedWorld();
    const mark = uniqueSeconds();
    const run = world.begin(["sh", "-c", `${daemon(mark)}; sleep ${mark}`]);
    await eventually(() => expect(processesMarked(mark)).toHaveLength(2));
    let victim = String(run.child.pid);
    for (let step = 0; step < generations; step++) victim = childrenOf(victim);
    process.kill(Number(victim), "SIGKILL");
    expect((await run.done).code).toBe(generations === 0 ? null : 125);
    await eventually(() => expect(processesMarked(mark)).toEqual([]));
    expect((await world.lorica(["log"])).stdout).toContain(
      generations === 0 ? "CUT SHORT" : "the launcher was killed",
    );
    expect((await world.lorica(["verify"])).code).toBe(0);
  });
});

describe("the host is out of reach", () => {
  test("its processes can be neither seen nor signalled", async () => {
    const world = createConfinedWorld();
    const mark = uniqueSeconds();
    const bystander = world.start("sleep", [mark]);
    const result = await world.sh(`kill -9 ${bystander.pid}; kill -STOP 1; cat /proc/[0-9]*/cmdline`);
    expect(result.stdout).toContain("lorica-launcher");
    expect(result.stdout).not.toContain(mark);
    expect(processesMarked(mark)).toHaveLength(1);
  });

  test("killing its own process group does not kill the warden", async () => {
    const world = createConfinedWorld();
    // setsid keeps a failure of this test from taking the test runner along.
    const result = await world.exec("setsid", ["--wait", "node", CLI, "run", "sh", "-c", "kill -9 0"]);
    expect(result).toMatchObject({ code: 137, stderr: expect.stringContaining("exit 137") });
  });

  test("init's memory and descriptors are closed to the command", async () => {
    const result = await createConfinedWorld().sh("readlink /proc/1/fd/3; cat /proc/1/maps; echo done");
    expect(result.stdout).toBe("done\n");
  });

  test("the command has no capabilities and can gain none", async () => {
    const { stdout } = await createConfinedWorld().run(["cat", "/proc/self/status"]);
    expect(stdout.match(/^Cap\w+:\t0+$/gm)).toHaveLength(5);
    expect(stdout).toMatch(/NoNewPrivs:\t1\nSeccomp:\t2/);
  });

  test.each([
    ["in the home folder", "user/agent.sock"],
    ["in the workspace", "user/project/daemon.sock"],
    ["with an abstract name", undefined],
  ])("a Unix socket %s takes no connection", async (_, path) => {
    const world = createConfinedWorld();
    const address = path ? join(world.root, path) : `\0${world.root}`;
    let connections = 0;
    const server = createServer((socket) => socket.end(String(++connections)));
    onTestFinished(() => void server.close());
    await once(server.listen(address), "listening");
    const script = `require("net").connect(${JSON.stringify(address)}).on("error", () => console.log("refused")).pipe(process.stdout)`;
    expect((await world.exec("node", ["-e", script])).stdout).toBe("1");
    expect((await world.run(["node", "-e", script])).stdout).toBe("refused\n");
    expect(await world.events("--refusals")).toMatchObject(path ? [{ op: "socket", path: address }] : []);
  });

  test("a socket that the host opens during the run is closed too, where doctor says so", async () => {
    const world = createConfinedWorld();
    const { findings } = JSON.parse((await world.lorica(["doctor", "--json"])).stdout);
    const closed = findings.find(({ name }) => name === "sockets").status === "ok";
    const script =
      'console.log("ready"); process.stdin.once("data", () => require("net").connect("late.sock").on("error", () => console.log("refused")).pipe(process.stdout))';
    const run = world.begin(["node", "-e", script]);
    await run.until("ready");
    const server = createServer((socket) => socket.end("reached\n"));
    onTestFinished(() => void server.close());
    await once(server.listen(join(world.workspace, "late.sock")), "listening");
    run.child.stdin?.end("\n");
    expect((await run.done).stdout).toBe(closed ? "ready\nrefused\n" : "ready\nreached\n");
  });

  test("the command's own Unix sockets work", async () => {
    const result = await createConfinedWorld().node(`import net from "node:net";
      const server = net.createServer((socket) => { socket.end("own"); server.close(); });
      server.listen("own.sock", () => net.connect("own.sock").pipe(process.stdout));`);
    expect(result.stdout).toBe("own");
    expect(result.stderr).not.toContain("refused");
  });

  test("calls that lead out of the sandbox fail, and are recorded", async () => {
    const world = createConfinedWorld();
    const expected = {
      fork: "ok",
      unshare: EPERM,
      clone: EPERM,
      ptrace: EPERM,
      umount2: EPERM,
      finit_module: EPERM,
      clone3: ENOSYS,
      "limit-init": EPERM,
      io_uring: ENOSYS,
      keyctl: ENOSYS,
      x32: ENOSYS,
      vsock: EAFNOSUPPORT,
    };
    const script = `for name in ${Object.keys(expected).join(" ")}; do ${PROBE} $name /tmp; done`;
    const result = await world.sh(script, { flags: ["--allow-read", PROBE, "--report-only"] });
    expect(result.stdout.trim().split("\n")).toEqual(Object.values(expected).map(String));
    const stopped = (await world.events()).filter(
      ({ op, refused, error }) => op === "call" && (refused || error),
    );
    expect(stopped.map(({ name }) => name)).toEqual([
      "unshare",
      "clone",
      "ptrace",
      "umount2",
      "finit_module",
    ]);
  });
});

describe("limits", () => {
  test("wall time ends a command that ignores SIGTERM", async () => {
    const world = createConfinedWorld();
    const result = await world.sh("trap '' TERM; sleep 30; touch survived", {
      flags: ["--max-time", "300ms"],
    });
    expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining("time limit") });
    expect(existsSync(join(world.workspace, "survived"))).toBe(false);
    expect((await world.records()).at(-1).context.environment.lorica).toMatchObject({
      kind: "close",
      limit: "time",
    });
  });

  test("a socket that is slow to close does not hang init", async () => {
    const result = await createConfinedWorld().sh(`${PROBE} linger; touch after`, {
      flags: ["--allow-read", PROBE, "--max-time", "30s"],
    });
    expect(result).toMatchObject({ code: 0, stdout: "ok\n" });
  });

  test("wall time holds even if init does not answer", async () => {
    const run = createConfinedWorld().begin(["sh", "-c", "echo ready; sleep 50"], {
      flags: ["--max-time", "1s"],
    });
    await run.until("ready");
    process.kill(Number(childrenOf(childrenOf(run.child.pid))), "SIGSTOP");
    expect(await run.done).toMatchObject({ code: 125, stderr: expect.stringContaining("time limit") });
  });

  test("no more processes run than allowed", async () => {
    const script = "for i in $(seq 60); do sleep 20 & echo $i; done; sleep 5; echo survived";
    const result = await createConfinedWorld().sh(script, { flags: ["--max-processes", "20"] });
    expect(result.stdout).toContain("\n15\n");
    expect(result.stdout).not.toContain("survived");
  });

  test("memory is capped over all processes together", async () => {
    const world = createConfinedWorld();
    const hog =
      "node -e 'const held = Buffer.alloc(120e6, 1); setTimeout(() => held.length, Number(process.argv[1]))'";
    const flags = ["--max-memory", "250M"];
    expect((await world.sh(`${hog} 300`, { flags })).code).toBe(0);
    const result = await world.sh(`${hog} 20000 & ${hog} 20000 & ${hog} 20000 & wait; echo survived`, {
      flags,
    });
    expect(result).toMatchObject({ code: 125, stdout: "", stderr: expect.stringContaining("memory limit") });
  });

  test("the temp folders and the private home count as memory", async () => {
    const script =
      "for folder in /tmp /dev/shm ~; do head -c 25m /dev/zero > $folder/a; done; sleep 10; echo survived";
    expect(await createConfinedWorld().sh(script, { flags: ["--max-memory", "64M"] })).toMatchObject({
      code: 125,
      stdout: "",
    });
  });
});

describe("when the sandbox cannot be set up", () => {
  test("for want of namespaces, the command never starts, and the cause and remedy are named", async () => {
    const world = createConfinedWorld();
    // Lorica's own sandbox is a machine without user namespaces.
    const inner = `export LORICA_HOME=/tmp/state; node ${CLI} run -- touch started; echo $?; node ${CLI} doctor; echo $?`;
    const result = await world.sh(inner, { flags: ["--allow-read", PROJECT] });
    expect(result.stderr).toMatch(/cannot be set up: this user may not create namespaces.*\n {2}\w+/);
    expect(result.stdout).toMatch(/^125\nfailed +sandbox[\s\S]*\n1\n$/);
    expect(existsSync(join(world.workspace, "started"))).toBe(false);
  });

  test("for want of a compiler, installing succeeds and `run` says how to build the launcher", async () => {
    const world = createConfinedWorld();
    const copy = join(world.root, "copy");
    await world.outside(
      `mkdir ${copy}; cd ${PROJECT}; cp -r package.json dist native ${copy}; ln -s "$PWD/node_modules" ${copy}`,
    );
    await world.outside("CC=no-such-compiler node native/build.mjs --optional", { cwd: copy });
    const result = await world.exec("node", [join(copy, "dist/bin/lorica.cjs"), "run", "touch", "started"]);
    expect(result).toMatchObject({
      code: 125,
      stderr: expect.stringContaining(join(copy, "native/build.mjs")),
    });
    expect(existsSync(join(world.workspace, "started"))).toBe(false);
  });

  test("doctor prints an AppArmor profile for this launcher", async () => {
    const { stdout } = await createConfinedWorld().lorica(["doctor", "--apparmor"]);
    expect(stdout).toContain(`"${join(PROJECT, "build/lorica-launcher")}" flags=(unconfined) {\n  userns,`);
  });
});
