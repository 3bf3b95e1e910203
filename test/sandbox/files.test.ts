import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { createConfinedWorld, listen } from "../support/confined.js";
import { CLI, PROJECT } from "../support/world.js";

describe("by default", () => {
  test("the workspace and a private temp folder are writable", async () => {
    const world = createConfinedWorld();
    const result = await world.sh(
      'echo a > a.txt && file=$(mktemp) && echo b > "$file" && cat "$file" && echo "$file"',
    );
    const [content, temporary = ""] = result.stdout.split("\n");
    expect(content).toBe("b");
    expect(readFileSync(join(world.workspace, "a.txt"), "utf8")).toBe("a\n");
    expect(existsSync(temporary)).toBe(false);
    expect((await world.run(["cat", temporary])).code).not.toBe(0);
  });

  test.each([
    ["by name", 'cat "$HOME/.ssh/key"'],
    ["through ..", "cat ../.ssh/key"],
    ["through a link", 'ln -s "$HOME/.ssh/key" link; cat link'],
    ["through a hard link", 'ln "$HOME/.ssh/key" link; cat link'],
    ["through init's root", 'cat "/proc/1/root$HOME/.ssh/key" /proc/1/cwd/.ssh/key'],
    [
      "through an inherited descriptor",
      "for fd in /proc/self/fd/*; do cat $fd/.ssh/key $fd/../.ssh/key; done",
    ],
  ])("the home folder cannot be read %s", async (_, script) => {
    const world = createConfinedWorld();
    world.write(join(world.userHome, ".ssh/key"), "private-key");
    const result = await world.sh(script);
    expect(result.stderr).toContain("lorica: run");
    expect(result.stdout).toBe("");
  });

  test("nothing outside can be written, and the summary names the flag that would allow it", async () => {
    const world = createConfinedWorld();
    const notes = join(world.userHome, "notes");
    const file = world.write(join(notes, "today.txt"), "kept");
    const script = `echo changed > ${file}`;
    const refused = await world.sh(`${script}; touch ~/new ${world.root}/new; rm -f ${file}`);
    expect(readFileSync(file, "utf8")).toBe("kept");
    expect(readdirSync(world.userHome).sort()).toEqual([".gitconfig", "notes", "project"]);
    expect(existsSync(join(world.root, "new"))).toBe(false);
    expect(refused.stderr).toContain(`--allow-write ${notes})`);

    expect((await world.sh(script, { flags: ["--allow-write", notes] })).code).toBe(0);
    expect(readFileSync(file, "utf8")).toBe("changed\n");
  });

  test("every mount of the host but the workspace and the agent's own folders is read-only", async () => {
    const world = createConfinedWorld();
    const mounts = (await world.run(["cat", "/proc/self/mountinfo"])).stdout.trim().split("\n");
    const writable = mounts
      .map((line) => line.split(" "))
      .filter((fields) => fields[5]?.startsWith("rw"))
      .map((fields) => ({
        source: fields[3] ?? "",
        path: fields[4],
        type: fields[fields.indexOf("-") + 1] ?? "",
      }));
    const state = `${basename(world.root)}/${basename(world.home)}/agents/`;
    const ofHost = writable.filter(
      ({ source, type }) =>
        !source.includes(state) && !(source === "/" && ["tmpfs", "devpts", "overlay", "proc"].includes(type)),
    );
    expect(ofHost.map(({ path }) => path)).toEqual([world.workspace]);
  });

  test("the system's password hashes are unreadable, for root too", async () => {
    const result = await createConfinedWorld().sh("test -r /etc/passwd && ! test -r /etc/shadow");
    expect(result.code).toBe(0);
  });

  test("a file on standard input cannot be opened again for writing", async () => {
    const world = createConfinedWorld();
    const file = world.write(join(world.root, "input.txt"), "kept");
    const output = join(world.root, "output.txt");
    await world.outside(
      `node ${CLI} run -- sh -c 'echo changed > /dev/stdin; cat /dev/stdin > /dev/stdout' < ${file} > ${output}`,
    );
    expect(readFileSync(file, "utf8")).toBe("kept");
    expect(readFileSync(output, "utf8")).toBe("kept");
  });

  test("a file on standard input keeps its mode and its protection, and is read on from where the command stopped", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const config = join(world.workspace, ".git/config");
    const before = [readFileSync(config, "utf8"), statSync(config).mode];
    const script = "read line; echo planted >> /dev/stdin; chmod 777 /proc/self/fd/0; true";
    const rest = await world.outside(`{ node ${CLI} run -- sh -c '${script}'; cat; } < ${config}`);
    expect([`[core]\n${rest}`, statSync(config).mode]).toEqual(before);
  });

  test("a network socket as a standard stream is refused", async () => {
    const world = createConfinedWorld();
    const port = await listen(createServer());
    const result = await world.exec("bash", ["-c", `node ${CLI} run -- true < /dev/tcp/127.0.0.1/${port}`]);
    expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining("is a network socket") });
  });

  test("no file can be made set-user-ID", async () => {
    const world = createConfinedWorld();
    await world.sh(`touch a; chmod 4755 a; chmod 750 a; node -e 'require("fs").openSync("b", "w", 0o4755)'`);
    expect(readdirSync(world.workspace).map((name) => statSync(join(world.workspace, name)).mode)).toEqual([
      0o100750,
    ]);
  });

  test("a folder on standard input is refused", async () => {
    const world = createConfinedWorld();
    const result = await world.exec("sh", ["-c", `node ${CLI} run -- touch started < ${world.userHome}`]);
    expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining("is a folder") });
    expect(readdirSync(world.workspace)).toEqual([]);
  });
});

describe("allowed and denied paths", () => {
  test("--allow-read gives reading and no more", async () => {
    const world = createConfinedWorld();
    const file = world.write(join(world.userHome, "data files/é.txt"), "data", 0o644);
    const script =
      "cd ~/data*; cat é.txt; echo x > é.txt; chmod 777 é.txt; mv é.txt b; truncate -s 0 é.txt; touch new";
    expect((await world.sh(script, { flags: ["--allow-read", "../data files"] })).stdout).toBe("data");
    expect(readdirSync(join(file, ".."))).toEqual(["é.txt"]);
    expect(statSync(file)).toMatchObject({ size: 4, mode: 0o100644 });
  });

  test("one file can be made writable without its neighbours", async () => {
    const world = createConfinedWorld();
    const file = world.write(join(world.userHome, "state.json"), "old");
    world.write(join(world.userHome, "other.json"), "private");
    const result = await world.sh("echo new > ~/state.json; cat ~/other.json", {
      flags: ["--allow-write", file],
    });
    expect(readFileSync(file, "utf8")).toBe("new\n");
    expect(result).toMatchObject({ stdout: "", stderr: expect.stringContaining(`modified ${file}`) });
  });

  test("a denied path stays out of reach when the folders above it are moved", async () => {
    const world = createConfinedWorld();
    const file = world.write("config/private/.env", "hidden");
    world.write("vault/key", "hidden");
    const script =
      "mv config c; mv config/private p; chmod 644 config/private/.env; rm -rf vault; cat */*/.env p/.env vault/key";
    const result = await world.sh(script, { flags: ["--deny-path", file, "--deny-path", "vault"] });
    expect(result.stdout).toBe("");
    expect(readFileSync(file, "utf8") + readFileSync(join(world.workspace, "vault/key"))).toBe(
      "hiddenhidden",
    );
  });

  test.each([
    ["by renaming", "echo new > draft; mv draft .env"],
    ["by deleting and creating", "rm .env; sleep 0.2; echo new > .env"],
  ])("replacing a denied file from outside, %s, ends the run", async (_, replace) => {
    const world = createConfinedWorld();
    world.write(".env", "old");
    const run = world.begin(["sh", "-c", "echo ready; sleep 20; cat .env"], {
      flags: ["--deny-path", ".env"],
    });
    await run.until("ready");
    await world.outside(replace);
    expect(await run.done).toMatchObject({
      code: 125,
      stdout: "ready\n",
      stderr: expect.stringContaining(".env was replaced"),
    });
  });

  test("dotfile folders that are links show what is allowed, and no more", async () => {
    const world = createConfinedWorld();
    world.write(join(world.root, "dotfiles/local/share/keyrings/login"), "private");
    world.write(join(world.root, "dotfiles/local/bin/tool"), "#!/bin/sh\ncat ~/.config/tool/settings", 0o755);
    world.write(join(world.root, "dotfiles/config/tool/settings"), "settings");
    await world.outside("cd; ln -s ../dotfiles/local .local; ln -s ../dotfiles/config .config");
    const options = {
      flags: ["--allow-read", "~/.config/tool"],
      env: { PATH: `${world.userHome}/.local/bin:${world.env.PATH}` },
    };
    expect((await world.sh("tool; cat ~/.local/share/keyrings/login", options)).stdout).toBe("settings");
  });

  test("a link that an agent left cannot widen the next run", async () => {
    const world = createConfinedWorld();
    world.write(join(world.userHome, ".ssh/key"), "private-key");
    await world.run(["true"], { cwd: world.userHome, flags: ["--allow-write", "."] }); // Must not excuse later links.
    await world.sh("ln -s ~/.ssh out; mkdir node_modules; ln -s ~/.ssh node_modules/.bin");
    const allowed = await world.sh("cat out/key", { flags: ["--allow-write", "out"] });
    expect(allowed).toMatchObject({
      code: 125,
      stdout: "",
      stderr: expect.stringContaining("an agent could have made"),
    });
    const onPath = await world.sh("cat ~/.ssh/key", {
      env: { PATH: `${world.workspace}/node_modules/.bin:${world.env.PATH}` },
    });
    expect(onPath).toMatchObject({ code: 1, stdout: "" });
  });

  test("a worktree's pointer that nothing points back to opens no other repository", async () => {
    const world = createConfinedWorld();
    await world.outside("git init -q ../other && echo 'gitdir: ../other/.git' > .git");
    expect((await world.sh("touch ../other/.git/planted")).code).toBe(1);
    expect(existsSync(join(world.userHome, "other/.git/planted"))).toBe(false);
  });

  test("a path that does not exist is named, and not created", async () => {
    const world = createConfinedWorld();
    const result = await world.run(["true"], { flags: ["--allow-write", "../absent"] });
    expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining("absent does not exist") });
    expect(existsSync(join(world.userHome, "absent"))).toBe(false);
  });

  test("the whole system can be made readable, and the temp folder stays private", async () => {
    const world = createConfinedWorld();
    const result = await world.sh(`ls /var; ! test -w /var && ! test -e ${world.home} && touch ok`, {
      flags: ["--allow-read", "/"],
    });
    expect(result).toMatchObject({ code: 0, stdout: await world.outside("ls /var") });
  });
});

describe("the workspace", () => {
  test("is refused if it is the home folder, or holds it, unless asked for by name", async () => {
    const world = createConfinedWorld();
    for (const cwd of [world.userHome, world.root, "/"]) {
      expect(await world.run(["true"], { cwd })).toMatchObject({
        code: 125,
        stderr: expect.stringContaining("--allow-write ."),
      });
    }
    const before = readFileSync(join(world.userHome, ".gitconfig"), "utf8");
    await world.sh("touch mine; echo '[core]' >> .gitconfig", {
      cwd: world.userHome,
      flags: ["--allow-write", "."],
    });
    expect(readdirSync(world.userHome).sort()).toEqual([".gitconfig", "mine", "project"]);
    expect(readFileSync(join(world.userHome, ".gitconfig"), "utf8")).toBe(before);
  });

  test.each([
    ["directly", "var/state"],
    ["behind a link", "link/state"],
  ])("keeps LORICA_HOME out of reach when it is inside, %s", async (_, path) => {
    const world = createConfinedWorld();
    mkdirSync(join(world.workspace, "var"));
    symlinkSync("var", join(world.workspace, "link"));
    const env = { LORICA_HOME: join(world.workspace, path) };
    await world.run(["true"], { env });
    const attack = `find var link/ -type f; env | grep ^LORICA_HOME; rm -rf var/state; mv var v; mv var/state s; ln -sfn /tmp link; touch ${path}/x`;
    const flags = ["--allow-write", env.LORICA_HOME, "--allow-read", join(env.LORICA_HOME, "agents")];
    expect(await world.sh(attack, { env, flags })).toMatchObject({ code: 1, stdout: "" });
    expect(existsSync(join(env.LORICA_HOME, "x"))).toBe(false);
    expect((await world.lorica(["verify"], { env })).code).toBe(0);
  });

  test("keeps the constitution and what it includes read-only", async () => {
    const world = createConfinedWorld();
    world.write("lorica.yaml", "include: [policy/team.yaml]\n");
    world.write("policy/team.yaml", "environment: { set: { MARK: team } }\n");
    expect((await world.run(["true"])).code).toBe(125);
    await world.lorica(["policy", "trust"]);
    await world.sh(
      "echo x >> lorica.yaml; echo x > x; mv x lorica.yaml; rm lorica.yaml; mv policy p; echo x >> policy/team.yaml",
    );
    expect(await world.sh("echo $MARK")).toMatchObject({ code: 0, stdout: "team\n" });
  });

  test("a constitution that the agent wrote does not count", async () => {
    const world = createConfinedWorld();
    await world.sh("echo 'files: { read: [~/] }' > lorica.yaml");
    expect(await world.sh("cat ~/.gitconfig")).toMatchObject({
      code: 125,
      stdout: "",
      stderr: expect.stringContaining("policy trust"),
    });
  });

  test("keeps Lorica's own code read-only when it is installed there", async () => {
    const world = createConfinedWorld();
    const installed = join(world.workspace, "node_modules/lorica");
    await world.outside(
      `mkdir -p ${installed}; cd ${PROJECT}; cp -r package.json dist build ${installed}; ln -s "$PWD/node_modules" ${installed}`,
    );
    const run = (...args: string[]) =>
      world.exec("node", [join(installed, "dist/bin/lorica.cjs"), "run", ...args]);
    const result = await run(
      "sh",
      "-c",
      "touch node_modules/libsql.js || mv node_modules n || touch node_modules/lorica/dist/x",
    );
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Lorica itself is installed there"),
    });
    const named = await run(
      "--allow-write",
      "node_modules",
      "sh",
      "-c",
      "touch node_modules/other && ! touch node_modules/lorica/dist/x",
    );
    expect(named.code).toBe(0);
  });
});

describe("tools", () => {
  test("toolchains under the home folder run, and the tokens beside them stay out of reach", async () => {
    const world = createConfinedWorld();
    const write = (path: string, text: string) => world.write(join(world.userHome, path), text, 0o755);
    const tool = (path: string, data: string) =>
      write(path, `#!/bin/sh\ncat "${write(data, `${path}\n`)}"\n`);
    tool(".nvm/versions/node/v20/bin/a", ".nvm/versions/node/v20/lib/data");
    tool(".pyenv/shims/b", ".pyenv/versions/3/data");
    tool(".cargo/bin/rustup", ".rustup/toolchains/stable/data");
    const linked = tool(".local/share/pipx/venvs/d/bin/d", ".local/share/pipx/venvs/d/lib/data");
    mkdirSync(join(world.userHome, ".local/bin"));
    symlinkSync(linked, join(world.userHome, ".local/bin/d"));
    const tokens = [
      ".cargo/credentials.toml",
      ".nvm/versions/node/v20/etc/npmrc",
      ".local/share/keyrings/login",
      ".npmrc",
    ].map((path) => write(path, "token"));
    const folders = [".nvm/versions/node/v20/bin", ".pyenv/shims", ".cargo/bin", ".local/bin", ""].map(
      (path) => join(world.userHome, path),
    );
    const result = await world.sh(`a; b; rustup; d; cat ${tokens.join(" ")}; touch ~/.cargo/bin/x`, {
      env: { PATH: `${folders.join(":")}:${world.env.PATH}` },
    });
    expect(result.stdout).toBe(
      ".nvm/versions/node/v20/bin/a\n.pyenv/shims/b\n.cargo/bin/rustup\n.local/share/pipx/venvs/d/bin/d\n",
    );
    expect(existsSync(join(world.userHome, ".cargo/bin/x"))).toBe(false);
  });

  test("caches are writable, last, and are neither the user's nor another agent's", async () => {
    const world = createConfinedWorld();
    const users = world.write(join(world.userHome, ".npm/entry"), "user's");
    expect((await world.sh("echo own > ~/.npm/entry && mkdir -p ~/.cargo/registry/x ~/.cache/x")).code).toBe(
      0,
    );
    expect((await world.sh("cat ~/.npm/entry")).stdout).toBe("own\n");
    expect((await world.sh("cat ~/.npm/entry", { flags: ["--agent", "other"] })).stdout).toBe("");
    expect(readFileSync(users, "utf8")).toBe("user's");
  });

  test("secret-looking variables stay outside unless allowed, in /proc too", async () => {
    const world = createConfinedWorld();
    const env = { SERVICE_TOKEN: "first-secret", OTHER_API_KEY: "second-secret", EDITOR: "ed" };
    const result = await world.sh("env; cat /proc/*/environ /proc/*/cmdline; false", {
      env,
      flags: ["--allow-env", "OTHER_API_KEY"],
    });
    expect(result.stdout).not.toContain("first-secret");
    expect(result.stdout).toContain("OTHER_API_KEY=second-secret");
    expect(result.stdout).toContain("EDITOR=ed");
    expect(result.stderr).toContain("withheld SERVICE_TOKEN");
  });
});
