// Real package managers, with caches that they filled outside. No run here can reach a registry.
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../support/confined.js";
import { fingerprint } from "../support/fingerprint.js";
import { PEERS } from "../support/peers.js";
import { CLI, PROJECT } from "../support/world.js";

const TOOLS = join(PEERS, "toolchains");
const PYTHON = join(TOOLS, "python/prefix/bin/python3");
const PROGRAMS = ["node/node_modules/.bin", "programs/prefix/bin", "rust/toolchain/bin"].map((path) =>
  join(TOOLS, path),
);

function createDeveloper(variables: Record<string, string> = {}) {
  const world = createConfinedWorld();
  const at = (path: string) => join(world.userHome, path);
  const PATH = [at(".local/bin"), ...PROGRAMS, world.env.PATH].join(":");
  Object.assign(world.env, { PATH, MAVEN_OPTS: `-Duser.home=${world.userHome}` }, variables);
  return {
    ...world,
    at,
    /** Runs a script that must succeed with no refusal, and leave the user's `caches` as they were. Returns all output. */
    async inside(script: string, flags: string[] = [], caches: string[] = []) {
      const before = fingerprint(...caches.map(at));
      const result = await world.run(["sh", "-ec", `exec 2>&1; ${script}`], { flags });
      expect(result, result.stdout).toMatchObject({ code: 0 });
      expect((await world.events()).filter((event) => event.refused)).toEqual([]);
      expect(fingerprint(...caches.map(at))).toEqual(before);
      return result.stdout;
    },
  };
}

const CACHES = ["--allow-caches"];

test.each(["node/node_modules/.bin/pnpm", `native/node_modules/@pnpm/exe.linux-${process.arch}/pnpm`])(
  "%s uses a node_modules from either side, and leaves no store in the project",
  async (program) => {
    const user = createDeveloper();
    const pnpm = join(TOOLS, program);
    user.write(user.at(".config/pnpm/config.yaml"), "updateNotifier: false\n");
    user.write(user.at(".npmrc"), "update-notifier=false\n");
    cpSync(join(TOOLS, "tarballs/husky-9.1.7.tgz"), join(user.workspace, "husky.tgz"));
    user.write("package.json", '{"dependencies": {"husky": "file:husky.tgz"}}');
    const flags = ["--allow-read", TOOLS];
    const store = await user.outside(`${pnpm} store path`);
    expect(await user.inside(`${pnpm} store path; ${pnpm} install --offline > /dev/null`, flags)).toBe(store);
    await user.outside(`touch node_modules/mark; ${pnpm} install --offline; test -e node_modules/mark`);
    await user.outside(`rm -r node_modules; ${pnpm} install --offline; touch node_modules/mark`);
    await user.inside(
      `${pnpm} remove husky; test -e node_modules/mark`,
      [...flags, ...CACHES],
      [".local/share/pnpm"],
    );
    expect(readdirSync(user.workspace).sort()).toEqual([
      "husky.tgz",
      "node_modules",
      "package.json",
      "pnpm-lock.yaml",
    ]);
  },
);

test("npm uses the company's registry, without the token", async () => {
  const user = createDeveloper();
  user.write(
    user.at(".npmrc"),
    "registry=https://npm.example.test/\n//npm.example.test/:_authToken=hunter2\n",
  );
  const output = await user.inside("npm config get registry; cat ~/.npmrc");
  expect(output).toMatch(/^https:\/\/npm.example.test\/\n/);
  expect(output).not.toContain("hunter2");
});

test("a virtual environment that links to one of uv's Pythons works on both sides", async () => {
  const user = createDeveloper({ UV_OFFLINE: "1", UV_FIND_LINKS: "wheels", UV_MANAGED_PYTHON: "1" });
  const version = (await user.outside(`${PYTHON} -V`)).trim().split(" ")[1];
  const installed = user.at(`.local/share/uv/python/cpython-${version}-linux-$(uname -m)-gnu`);
  await user.outside(
    `mkdir -p wheels ${installed}/lib; cp ${TOOLS}/wheels/idna-* wheels; cd ${TOOLS}/python/prefix
    cp -a bin ${installed}; cp -a lib/python3* lib/*.so* ${installed}/lib; find ${installed} -name __pycache__ -prune -exec rm -r {} +`,
  );
  const use = ".venv/bin/python -c 'import idna, json'";
  await user.outside("uv venv");
  expect(await user.inside(`uv pip install --no-index idna; ${use}`, [], [".local/share/uv"])).not.toContain(
    "warning",
  );
  await user.inside("uv venv --clear; uv pip install --no-index idna", CACHES, [
    ".local/share/uv",
    ".cache/uv",
  ]);
  await user.outside(use);
});

test("Go builds offline from the user's module cache, and runs without it", async () => {
  const user = createDeveloper({ GOFLAGS: "-mod=mod", GONOSUMDB: "*" });
  const versions = join(user.root, "proxy/example.test/greeting/@v");
  user.write(join(versions, "v1.0.0.mod"), "module example.test/greeting\n");
  user.write(join(versions, "v1.0.0.info"), '{"Version": "v1.0.0"}');
  user.write(
    join(user.root, "example.test/greeting@v1.0.0/a.go"),
    'package greeting\nconst Text = "hello"\n',
  );
  await user.outside(
    `cd ${user.root}; ${PYTHON} -c "import zipfile; zipfile.ZipFile('${versions}/v1.0.0.zip', 'w').write('example.test/greeting@v1.0.0/a.go')"`,
  );
  user.write("go.mod", "module app\ngo 1.21\nrequire example.test/greeting v1.0.0\n");
  user.write(
    "main.go",
    'package main\nimport "example.test/greeting"\nfunc main() { println(greeting.Text) }\n',
  );
  cpSync(join(TOOLS, "go-build"), user.at(".cache/go-build"), { recursive: true });
  await user.outside(
    `go telemetry off; GOPROXY=file://${user.root}/proxy go mod download; go env -w GOPROXY=off`,
  );
  expect(await user.inside("go env GOPROXY GOMODCACHE")).toBe(`off\n${user.at("go/pkg/mod")}\n`);
  const caches = ["go", ".cache/go-build"];
  expect(await user.inside("go run .; go install .; go clean -modcache", CACHES, caches)).toBe("hello\n");
  expect(await user.inside("go run .", CACHES, caches)).toBe("hello\n");
});

test("Cargo builds offline from the user's cache, and rebuilds nothing at a switch", async () => {
  const user = createDeveloper();
  const library = join(user.root, "greeting");
  const manifest = (name: string) => `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`;
  user.write(join(library, "Cargo.toml"), manifest("greeting"));
  user.write(join(library, "src/lib.rs"), 'pub const TEXT: &str = "hello";');
  await user.outside("git init -q; git add .; git commit -qm first", { cwd: library });
  user.write("Cargo.toml", `${manifest("app")}[dependencies]\ngreeting = { git = "file://${library}" }\n`);
  user.write("src/main.rs", 'fn main() { println!("{}", greeting::TEXT) }');
  user.write(user.at(".cargo/config.toml"), '[build]\nrustflags = ["-Copt-level=1"]\n');
  await user.outside("cargo build");
  expect(await user.inside("cargo run --offline", CACHES, [".cargo"])).not.toContain("Compiling");
  expect(await user.inside("cargo clean; cargo run --offline", CACHES, [".cargo"])).toContain("hello");
  expect(await user.outside("cargo build --offline 2>&1")).not.toContain("Compiling");
});

test("Maven builds offline from the repository that the user's settings name", async () => {
  const user = createDeveloper();
  cpSync(join(TOOLS, "maven/repository"), user.at("jars"), { recursive: true });
  user.write(
    user.at(".m2/settings.xml"),
    `<settings><localRepository>\${user.home}/jars</localRepository><offline>true</offline></settings>`,
  );
  user.write("pom.xml", readFileSync(join(PROJECT, "test/integration/differential/jobs/pom.xml")));
  user.write("src/main/java/App.java", "class App {}");
  await user.inside("mvn --batch-mode --quiet install", CACHES, ["jars", ".m2"]);
  expect(existsSync(join(user.workspace, "target/app-1.0.jar"))).toBe(true);
});

test("a pre-commit hook runs from the user's cache", async () => {
  const user = createDeveloper();
  const hooks = join(user.root, "hooks");
  user.write(
    join(hooks, ".pre-commit-hooks.yaml"),
    "- { id: greet, name: greeting, entry: greet, language: script }\n",
  );
  user.write(join(hooks, "greet"), "#!/bin/sh\n", 0o755);
  await user.outside("git init -q; git add .; git commit -qm first; git tag v1", { cwd: hooks });
  user.write(".pre-commit-config.yaml", `repos: [{ repo: "${hooks}", rev: v1, hooks: [{ id: greet }] }]\n`);
  await user.repository();
  await user.outside(
    `uv tool install --python ${PYTHON} --no-index --find-links ${TOOLS}/wheels pre-commit; pre-commit install --install-hooks`,
  );
  const flags = [...CACHES, "--allow-read", join(TOOLS, "python")];
  const output = await user.inside("echo two > tracked.txt; git commit -am second", flags, [
    ".cache",
    ".local",
  ]);
  expect(output).toMatch(/greeting\.+Passed/);
});

test("a toolchain that can take no overlay is read-only, and the run says so", async () => {
  const user = createDeveloper();
  await user.outside(
    "mkdir -p ~/pnpm/store ~/pnpm/global; echo tool > ~/pnpm/global/tool; ln -s global/tool ~/pnpm/link",
  );
  const env = { PNPM_HOME: user.at("pnpm"), PATH: `${user.at("pnpm")}:${user.env.PATH}` };
  // The kernel takes no folder with a mount under it as a layer, and containers often have a volume just there.
  const script = `mount -t tmpfs volume ~/pnpm/store; node ${CLI} run sh -c 'cat ~/pnpm/link; touch ~/pnpm/store/own && ! touch ~/pnpm/global/x'`;
  expect(
    await user.exec("unshare", ["--map-root-user", "--mount", "sh", "-ec", script], { env }),
  ).toMatchObject({
    code: 0,
    stdout: "tool\n",
    stderr: expect.stringContaining(`${user.at("pnpm")} is read-only`),
  });
});
