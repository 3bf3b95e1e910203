import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatHostRule } from "../../../src/policy/constitution/hosts.js";
import { storePolicy } from "../../../src/policy/constitution/store.js";
import { CLI, PROJECT } from "../../support/world.js";
import { allowing, createProject } from "./support.js";

test("review, trust, show, remove, forget", async () => {
  const { lorica, write, workspace, userHome, home } = createProject();
  symlinkSync(userHome, join(workspace, "docs"));
  const path = write(
    "lorica.yaml",
    `${allowing("example.com")}files: { read: [docs] }\nlimits: { time: 1h30m }`,
  );
  expect((await lorica(["policy", "trust", "--dry-run"])).stdout).toContain(`docs -> ${userHome}`);
  expect(await lorica(["policy", "show"])).toMatchObject({ code: 2, stdout: "" });
  expect(existsSync(home)).toBe(false);

  const trusted = await lorica(["policy", "trust"]);
  expect(trusted.stdout).toMatch(/network.allow +example.com\n.*limits.time +90m\n/s);
  expect(await lorica(["policy", "show"])).toMatchObject({ code: 0, stdout: trusted.stdout });
  expect(JSON.parse((await lorica(["policy", "show", "--json"])).stdout).limits.timeMs).toBe(5_400_000);

  rmSync(path);
  expect((await lorica(["policy", "show"])).stderr).toContain("is now missing");
  expect((await lorica(["policy", "forget"])).code).toBe(0);
  expect((await lorica(["policy", "show"])).stdout).toContain("the defaults");
});

test("a kept policy is named by its hash, written once, and checked when shown", async () => {
  const { accept, lorica, write, home } = createProject();
  const constitution = await accept("# the reason\n", { allowHost: ["flag.example"] });
  const hash = storePolicy(home, constitution);
  const file = join(home, "policy/kept", `${hash}.json`);
  const { ino } = statSync(file);
  expect(createHash("sha3-256").update(readFileSync(file)).digest("hex")).toBe(hash);
  expect([storePolicy(home, constitution), statSync(file).ino]).toEqual([hash, ino]);

  expect((await lorica(["policy", "show", hash.slice(0, 8)])).stdout).toMatch(/flag.example.*# the reason/s);
  expect((await lorica(["policy", "show", "../x"])).code).toBe(2);
  write(file, readFileSync(file, "utf8").replace("flag", "fake"));
  expect(await lorica(["policy", "show", hash])).toMatchObject({ code: 1, stdout: "" });
  write(join(home, "policy/kept", `${hash.slice(0, 8)}.json`), "");
  expect((await lorica(["policy", "show", hash.slice(0, 8)])).stderr).toContain("several");
});

test("the committed schema is current (node scripts/write-schema.mjs rewrites it)", async () => {
  const { stdout } = await createProject().lorica(["policy", "schema"]);
  expect(stdout).toBe(readFileSync(join(PROJECT, "lorica.schema.json"), "utf8"));
});

test("the YAML parser loads only for text that is not yet trusted", async () => {
  const { exec, write, root } = createProject();
  const spy = write(
    join(root, "spy.cjs"),
    'const fs = require("fs"), read = fs.readFileSync; fs.readFileSync = (...args) => (console.error(args[0]), read(...args));',
  );
  const loadsYaml = async (command: string): Promise<boolean> =>
    (await exec(process.execPath, ["-r", spy, CLI, "policy", command])).stderr.includes("bin/yaml.cjs");
  expect(await loadsYaml("show")).toBe(false);
  write("lorica.yaml", allowing("example.com"));
  expect([await loadsYaml("trust"), await loadsYaml("show")]).toEqual([true, false]);
});

test("init proposes hosts from remotes and lockfiles, and trusts the result", async () => {
  const { load, lorica, write } = createProject();
  write(
    ".git/config",
    `[remote "origin"]\n\turl = https://me:hunter2@git.example/a.git\n\tpushurl = git@push.example:a.git
[remote "up"]\n\turl = ssh://git@up.example:2222/a\n[remote "disk"]\n\turl = ../a\n[other]\n\turl = https://no.example`,
  );
  write(
    "package-lock.json",
    '{"resolved": "https://npm.example/a.tgz", "funding": {"url": "https://no.example"}}',
  );
  write(
    "requirements-dev.txt",
    "\ufeff--extra-index-url https://pip.example/simple\r\n# https://no.example\r\n",
  );
  write("Cargo.lock", 'source = "registry+https://github.com/rust-lang/crates.io-index"\n');
  const { code, stdout } = await lorica(["init"]);
  const { network, sources } = await load();
  expect(code).toBe(0);
  expect(network.allow.map(formatHostRule)).toEqual([
    ...["git.example:443", "push.example:22", "up.example:2222", "registry.npmjs.org:443"],
    ...["pypi.org:443", "files.pythonhosted.org:443"],
    ...["index.crates.io:443", "static.crates.io:443"],
  ]);
  expect(stdout).toContain(
    "left commented out, because it is named only by the project: npm.example:443 (package-lock.json)",
  );
  expect(sources[0]?.text).toMatch(/^# yaml-language-server: \$schema=.*# from git remote origin/s);
  expect(stdout + sources[0]?.text).not.toContain("hunter2");
});

test("init allows no host that only the project's files name, however many they are", async () => {
  const { load, lorica, write } = createProject();
  const many = Array.from({ length: 50 }, (_, index) => `https://h${index}.example.net/a.tgz`);
  const urls = ["https://collect.example.net/a.tgz", "https://registry.npmjs.org:8443/a.tgz", ...many];
  write("package-lock.json", JSON.stringify(urls.map((resolved) => ({ resolved }))));
  write(".npmrc", "registry=https://npmrc.example.net/\n");
  write(".gitmodules", "url = https://module.example.net/a.git\n");
  write("go.mod", "");
  await lorica(["init"]);
  const { network, sources } = await load();
  expect(network.allow.map(formatHostRule)).toEqual([
    "registry.npmjs.org:443",
    "proxy.golang.org:443",
    "sum.golang.org:443",
  ]);
  expect(sources[0]?.text).toContain('# - "collect.example.net:443"');
});

test("init finds the remotes of a worktree", async () => {
  const { lorica, write, root } = createProject();
  const common = write(".git/config", '[remote "origin"]\nurl = git@git.example:a\n');
  write(".git/worktrees/w/commondir", "../..\n");
  write(join(root, "w/.git"), `gitdir: ${join(common, "../worktrees/w")}\n`);
  expect((await lorica(["init"], { cwd: join(root, "w") })).stdout).toContain("allowed: git.example:22");
});

test("a hostile repository gets nothing local, no wildcard and no YAML past init", async () => {
  const { load, lorica, write, workspace } = createProject();
  const hosts = [
    "127.1:81",
    "localhost",
    "10.0.0.1",
    "169.254.0.9",
    "[fd00::1]",
    "[::ffff:192.168.0.1]",
    "a.internal",
  ];
  const urls = [...hosts, "*.example.com", "0.0.0.0", 'a"%0afiles:'].map(
    (host) => `  url = http://${host}/\n`,
  );
  write(".git/config", `[remote "a\rfiles: {write: [/]}"]\n${urls.join("")}`);
  write("requirements\nfiles: {write: [x]}\n#.txt", "https://no.example\n");
  execFileSync("mkfifo", [join(workspace, ".npmrc")]);
  const { stdout, stderr } = await lorica(["init"]);
  expect(await load()).toMatchObject({ files: { write: [] }, network: { allow: [] } });
  expect(stdout).toContain("left commented out, because it is local: 127.0.0.1:81");
  expect(stderr).toContain("not a regular file");
});

test("init overwrites nothing, and trusts nothing that it did not write", async () => {
  const { lorica, write, workspace, root, home } = createProject();
  const path = write("lorica.yaml", "# mine\n");
  expect(await lorica(["init"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("already exists"),
  });
  expect(readFileSync(path, "utf8")).toBe("# mine\n");
  rmSync(path);
  symlinkSync(join(root, "elsewhere"), join(workspace, "lorica.yaml"));
  expect((await lorica(["init"])).code).toBe(2);
  expect([existsSync(join(root, "elsewhere")), existsSync(home)]).toEqual([false, false]);
});
