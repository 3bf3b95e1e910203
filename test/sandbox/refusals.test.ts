import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer as createWebServer } from "node:http";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { describeRefusedAttempt } from "../../src/record/describe/phrases.js";
import { remedyForEvent } from "../../src/record/describe/remedies.js";
import { isOptionalRead, isOptionalSocket } from "../../src/warden/confined/optional-access.js";
import { type ConfinedWorld, createConfinedWorld, listen, PROBE } from "../support/confined.js";
import { expectSuggestionToWork, suggestedFlags } from "../support/pasting.js";
import { CLI } from "../support/world.js";

/** Runs `command` in the sandbox from a real shell, which is given the flags as they were printed. */
function inShell(world: ConfinedWorld, command: string, env: Record<string, string> = {}) {
  return (flags: string) => world.exec("bash", ["-c", `node ${CLI} run ${flags} -- ${command}`], { env });
}

describe("a suggested flag works when it is pasted", () => {
  test.each([
    ["in a folder of the user's", "mkdir user/out", "user/out/file"],
    ["in a dot-folder of the user's", "mkdir user/.tool", "user/.tool/file"],
    ["in the private home", "", "user/notes.md"],
    ["outside the home, where nothing is yet", "", "new.txt"],
    ["in a folder that is a link", "mkdir data; ln -s ../data user/out", "user/out/file"],
    [
      "that is a link",
      "mkdir data user/out; touch data/real; ln -s ../../data/real user/out/file",
      "user/out/file",
    ],
    ...["a*[b]{c}?", "$HOME `id`", "-rf", 'it\'s (a) "b" ', "line\nbreak\u001b", "é\\"].flatMap((name) => [
      [`in a folder named ${JSON.stringify(name)}`, 'mkdir "$(dirname "$FILE")"', `user/${name}/file`],
      [`named ${JSON.stringify(name)}, which does not exist yet`, "", `user/${name}`],
    ]),
  ])("for a file %s", async (_, setup, path) => {
    const world = createConfinedWorld();
    const env = { FILE: join(world.root, path) };
    await world.outside(setup, { cwd: world.root, env });
    await expectSuggestionToWork(inShell(world, `sh -c 'echo saved > "$FILE"'`, env));
    expect(readFileSync(env.FILE, "utf8")).toBe("saved\n");
  });

  test.each([
    [
      "a worktree beside the workspace",
      "git worktree add -qf --detach ../feature",
      "user/feature/tracked.txt",
    ],
    [
      "a new folder outside the home",
      "mkdir -p ../../out/deep && touch ../../out/deep/file",
      "out/deep/file",
    ],
    ["a folder that the user has too", "mkdir -p ~/kept && touch ~/kept/file", "user/kept/file"],
    ["a move in a read-only folder", "mv ~/kept/old ~/kept/new", "user/kept/new"],
  ])("for %s", async (_, script, made) => {
    const world = createConfinedWorld();
    await world.repository();
    world.write(join(world.userHome, "kept/old"), "");
    const readable = script.startsWith("mv") ? "--allow-read ~/kept" : "";
    await expectSuggestionToWork(inShell(world, `sh -c '${script}'`), readable);
    expect(existsSync(join(world.root, made))).toBe(true);
  });

  test("for a copy into a folder, and allows only that folder", async () => {
    const world = createConfinedWorld();
    const folder = join(world.userHome, "work/data");
    world.write(join(folder, "other"), "");
    world.write("file", "");
    const copy = inShell(world, `cp file ${folder}`);
    expect((await copy("")).stderr).toContain(`--allow-write ${folder})`);
    await expectSuggestionToWork(copy);
    expect(existsSync(join(folder, "file"))).toBe(true);
  });

  test.each([
    ["127.0.0.1", "127.0.0.1"],
    ["127.0.0.1", "localhost"],
    ["127.0.0.1", "0.0.0.0"],
    ["::1", "[::1]"],
  ])("for a service on %s, reached as %s", async (address, name) => {
    const world = createConfinedWorld();
    const port = await listen(
      createWebServer((_, response) => void response.end()),
      address,
    );
    await expectSuggestionToWork(inShell(world, `node -e 'fetch("http://${name}:${port}")'`));
  });

  test.each([
    ["a program outside", "", "~/tools/real"],
    ["a link in the workspace", "ln -s ../tools/alias program", "./program"],
    ["a script's interpreter", 'echo "#!$HOME/tools/alias" > program; chmod +x program', "./program"],
  ])("for %s that cannot start", async (_, setup, program) => {
    const world = createConfinedWorld();
    await world.outside(`mkdir ~/tools; cp /bin/true ~/tools/real; ln -s real ~/tools/alias; ${setup}`);
    await expectSuggestionToWork(inShell(world, program));
  });
});

describe("no flag is suggested", () => {
  test.each([
    ["for a denied path", "mkdir ~/out", "echo > ~/out/file", ["--deny-path", "~/out"]],
    [
      "for a path that climbs out of a folder",
      "mkdir -p ~/out/a ~/.keys",
      "echo > ~/out/a/../../.keys/file",
      [],
    ],
    ["for a device that the machine lacks", "", "echo > /dev/absent", []],
    ["for Lorica's own folder", "", "touch /run/lorica/file", []],
    ["for removing what only a mount could allow", "touch ~/file", "rm ~/file", ["--allow-read", "~/file"]],
    ["for a name that no policy accepts", "", "getent hosts example.123", []],
  ])("%s", async (_, setup, script, flags) => {
    const world = createConfinedWorld();
    await world.outside(setup);
    const result = await world.sh(script, { flags });
    expect(result.stderr).toMatch(/^ {2}refused /m);
    expect(suggestedFlags(result)).toBe("");
  });

  test("for a socket", async () => {
    const world = createConfinedWorld();
    const path = join(world.write(join(world.userHome, ".service/file"), ""), "../socket");
    const server = createServer();
    onTestFinished(() => void server.close());
    await once(server.listen(path), "listening");
    const result = await world.run(["node", "-e", `net.connect(${JSON.stringify(path)})`]);
    expect(result.stderr).toContain(`connect to ${path} (a socket of the host)`);
  });

  test("where flags do not apply, but the entry of the policy is", () => {
    const event = { op: "lookup", host: "a.test", refused: "no", needs: "a.test" } as const;
    expect(describeRefusedAttempt(event, "", { isImposed: true })).toBe(
      `connect to a.test (no; allow with network.allow: ["a.test"] in the fleet's constitution)`,
    );
    expect(remedyForEvent(event, { server: "docs" })?.yaml).toBe('servers:\n  docs:\n    hosts: ["a.test"]');
  });
});

describe("--allow-create", () => {
  test.each([
    ["an agent made", "sh"],
    ["came with the repository", "outside"],
  ] as const)("follows no link that %s", async (_, place) => {
    const world = createConfinedWorld();
    await world[place]("ln -s ~/planted link");
    const result = await world.run(["true"], { flags: ["--allow-create", "link"] });
    expect(result.stderr).toContain("a link that an agent could have made");
    expect(existsSync(join(world.userHome, "planted"))).toBe(false);
  });

  test("creates nothing if one of its paths is inside LORICA_HOME", async () => {
    const world = createConfinedWorld();
    const paths = [join(world.userHome, "notes"), join(world.home, "planted")];
    const result = await world.run(["true"], { flags: paths.flatMap((path) => ["--allow-create", path]) });
    expect(result.stderr).toContain("which no sandbox can access");
    expect(paths.filter(existsSync)).toEqual([]);
  });
});

test("no attempt on a key or on the service manager passes for routine", () => {
  const reads = [
    ".bashrc",
    ".config/git/ignore",
    ".config/git/credentials",
    "project/.bashrc",
    ".ssh/.profile",
  ];
  expect(reads.filter((name) => isOptionalRead(join(homedir(), name)))).toEqual(reads.slice(0, 2));
  const sockets = ["journal/socket", "userdb/io.systemd.DynamicUser", "private", "io.systemd.Manager"];
  expect(sockets.filter((name) => isOptionalSocket(`/run/systemd/${name}`))).toEqual(sockets.slice(0, 2));
});

describe("the private home", () => {
  test("names the work that ends with it, even with --quiet", async () => {
    const world = createConfinedWorld();
    const script = "echo a > ~/notes.md; mkdir -p ~/out/deep; touch ~/out/a ~/out/deep/b";
    const { stderr } = await world.sh(script, { flags: ["--quiet"] });
    expect(stderr).toContain(`discarded ${world.userHome}/notes.md (`);
    expect(stderr).toContain(`discarded ${world.userHome}/out/, with 2 files (`);
  });

  test("takes no write to a kept cache for a refusal", async () => {
    const world = createConfinedWorld();
    await world.outside("mkdir -p ~/.npm/deep");
    await world.sh("mkdir ~/.npm/deep");
    expect(await world.sh("touch ~/.npm/deep/file", { flags: ["--quiet"] })).toMatchObject({ code: 0 });
    expect(await world.events("--refusals")).toEqual([]);
  });

  test("says nothing of tools' files, or of what was removed again", async () => {
    const world = createConfinedWorld();
    await world.outside("mkdir -p ~/.config/tool ~/.tool ~/work");
    const script = `echo > ~/.config/tool/state; mkdir -p ~/.config/tool ~/.tool ~/go/bin ~/work ~/empty
      touch ~/.config/tool/state ~/.tool/state ~/go/bin/tool ~/work/file ~/.history ~/draft; rm -r ~/work ~/draft`;
    expect((await world.sh(script, { flags: ["--quiet"] })).stderr).not.toContain("lorica:");
    expect(await world.events("--refusals")).toEqual([]);
  });
});

test("what programs do without is recorded, and is not a refusal", async () => {
  const world = createConfinedWorld();
  const library = join(world.write(join(world.userHome, "library/module.py"), ""), "..");
  const flags = ["--allow-read", PROBE, "--allow-read", library];
  const script = `${PROBE} unshare; mkdir ${library}/__pycache__`;
  expect((await world.sh(`${script}; true`, { flags })).stderr).not.toMatch(/refused|stopped/);
  expect(await world.events("--refusals")).toEqual([]);
  expect((await world.events()).filter(({ error }) => error)).toMatchObject([
    { op: "call", name: "unshare" },
    { op: "mkdir", path: join(library, "__pycache__") },
  ]);
  expect((await world.lorica(["log", "--verbose"])).stdout).toMatch(/stopped +create \S+__pycache__/);
  expect((await world.sh(script, { flags })).stderr).toContain("stopped  unshare"); // It may explain a failure.
});
