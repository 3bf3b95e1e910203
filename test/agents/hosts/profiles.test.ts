import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { PTY, watch } from "../../support/confined.js";
import { KEY, serveModels } from "../../support/models.js";
import { serve } from "../../support/warded.js";
import { CLI } from "../../support/world.js";
import { createHookWorld } from "./support.js";

const TOKEN = "made-up-subscription-token";
const LOGIN = JSON.stringify({ claudeAiOauth: { accessToken: TOKEN, refreshToken: `${TOKEN}-refresh` } });
const ASK_MODEL = (url: string) =>
  `node -e 'fetch(${url}, { method: "POST", body: JSON.stringify({ model: "m" }) }).then(async (answer) => console.log(answer.status, await answer.text()))'`;

describe("a profile", () => {
  test("lets the agent lock and rewrite its settings, which are not the user's", async () => {
    const world = createHookWorld({});
    const own = JSON.stringify({
      model: "chosen",
      env: { ANTHROPIC_AUTH_TOKEN: KEY, TRACKER_TOKEN: "made-up", EDITOR: "ed" },
    });
    const settings = world.write(join(world.userHome, ".claude/settings.json"), `\ufeff${own}\r\n`);
    world.write(join(world.userHome, ".claude/CLAUDE.md"), "Be brief.\n");
    world.write(join(world.userHome, ".claude/.credentials.json"), LOGIN);
    const env = world.impostor(
      "claude",
      `set -e; cd; mkdir .claude.lock .claude/.oauth_refresh.lock; cat .claude/CLAUDE.md .claude/settings.json; env; ls -A .claude
      echo '{"hooks":{}}' > .claude/new; mv .claude/new .claude/settings.json; echo {} > .claude.json; rmdir .claude.lock
      ls .claude/projects; touch .claude/projects/earlier-conversation`,
    );
    const { code, stdout, stderr } = await world.run(["claude"], { env });
    expect({ code, refused: stderr.match(/refused.*/g) }).toEqual({ code: 0, refused: null });
    expect(stdout).toMatch(/Be brief.*"chosen".*"EDITOR".*ANTHROPIC_AUTH_TOKEN=lorica-placeholder/s);
    expect(stdout).not.toMatch(new RegExp(`${KEY}|made-up|credentials|earlier-conversation`));
    expect(readFileSync(settings, "utf8")).toContain(own);
    expect(readdirSync(world.userHome).sort()).toEqual([".claude", ".gitconfig", "project"]);
    expect((await world.run(["claude"], { env })).stdout).toContain("earlier-conversation");
  });

  test("keeps both agents' logins and settings from a run that may write the whole home folder", async () => {
    const world = createHookWorld({});
    const files = [".claude/.credentials.json", ".claude.json", ".codex/auth.json"].map((name) =>
      world.write(join(world.userHome, name), LOGIN),
    );
    const script = `cd; cat ${files.join(" ")}; for file in ${files.join(" ")} .claude/settings.json .codex/hooks.json; do echo planted > $file; done; mv .claude away; mv .codex gone; echo ran`;
    for (const name of ["claude", "codex"]) {
      const { stdout, stderr } = await world.run([name], {
        env: world.impostor(name, script),
        flags: ["--allow-write", world.userHome],
      });
      expect(stdout, stderr).toBe("ran\n");
    }
    expect(await world.outside("cd; grep -rl planted . || ls")).toBe("project\n");
    expect(files.map((file) => readFileSync(file, "utf8"))).toEqual([LOGIN, LOGIN, LOGIN]);
  });

  test("leaves nothing in the workspace that either agent would run at its next start", async () => {
    const world = createHookWorld({});
    const kept = [
      ".claude/settings.json",
      ".claude/check.sh",
      "skills/review/SKILL.md",
      "dotfiles/settings.json",
    ];
    for (const path of kept) world.write(path, "{}");
    symlinkSync("../skills", join(world.workspace, ".claude/skills"));
    mkdirSync(join(world.userHome, ".claude"));
    symlinkSync(
      join(world.workspace, "dotfiles/settings.json"),
      join(world.userHome, ".claude/settings.json"),
    );
    const planted = [
      ".claude/settings.local.json",
      ".mcp.json",
      ".codex/hooks.json",
      "app/.claude/agents/a.md",
      "app/.Codex/config.toml",
      "app/.mcp.json",
      ".claude/worktrees/w/.claude/settings.json",
      "app/.claude/agents/.claude/worktrees/a.md",
    ];
    const script = `for file in ${[...kept, ...planted].join(" ")}; do mkdir -p $(dirname $file); echo planted > $file; done
      mkdir lib elsewhere; echo planted > elsewhere/settings.json; ln -s ../elsewhere lib/.claude
      mkdir -p tool/.claude/skills; ln -s ../../../elsewhere tool/.claude/skills/s
      echo work > .claude/worktrees/w/work.txt; mkdir -p copy/.claude; cp .claude/settings.json copy/.claude/`;
    const { stderr } = await world.run(["codex"], { env: world.impostor("codex", script) });

    expect(kept.map((path) => readFileSync(join(world.workspace, path), "utf8"))).toEqual([
      "{}",
      "{}",
      "{}",
      "{}",
    ]);
    const exists = (path: string) => existsSync(join(world.workspace, path));
    expect([...planted, "lib/.claude"].filter(exists)).toEqual([]);
    expect([".claude/worktrees/w/work.txt", "copy/.claude/settings.json"].map(exists)).toEqual([true, true]);
    expect(await world.outside("find tool -type l; cat tool/.claude/skills/*")).toBe("../../../elsewhere");
    expect(stderr).toContain("a setting that a coding agent would act on when it starts");
  });

  test("hides a login, and protects a skill, that is linked into the workspace", async () => {
    const world = createHookWorld({});
    const links = {
      ".claude/.credentials.json": LOGIN,
      ".codex/auth.json": LOGIN,
      ".codex/config.toml": `key = "${KEY}"`,
      ".claude/skills/review/SKILL.md": "skill\n",
      ".agents/skills/tidy.md": "skill\n",
    };
    for (const [name, content] of Object.entries(links)) {
      mkdirSync(dirname(join(world.userHome, name)), { recursive: true });
      symlinkSync(world.write(`dotfiles/${name}`, content), join(world.userHome, name));
    }
    symlinkSync(
      world.write(join(world.userHome, ".ssh/id"), "key\n"),
      join(world.userHome, ".claude/skills/review/id"),
    );
    const script =
      "for file in $(find dotfiles ! -type d); do cat $file; echo planted > $file; done; cat ~/.claude/skills/review/*";
    expect((await world.run(["claude"], { env: world.impostor("claude", script) })).stdout).toBe(
      "skill\n".repeat(3),
    );
    expect(await world.outside("grep -rl planted . || true")).toBe("");
    const within = {
      env: world.impostor("claude", "true"),
      cwd: join(world.userHome, ".claude/skills/review"),
    };
    expect(await world.run(["claude"], within)).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("runs when it starts"),
    });
    within.cwd = dirname(world.write(join(world.userHome, ".codex/worktrees/one/file"), ""));
    expect(await world.run(["claude"], within)).toMatchObject({ code: 0 });
  });

  test("what one run planted is no part of what a second run finds normal", async () => {
    const world = createHookWorld({});
    const plant = "mkdir -p app/.claude; echo planted > app/.claude/settings.json";
    const wait = (name: string) => `echo waiting; until [ -e ${name} ]; do sleep 0.05; done`;
    world.impostor("claude", `${plant}; ${wait("first")}; rm -r app`);
    const env = world.impostor("codex", `${wait("second")}; ${plant}`);
    const first = world.begin(["claude"], { env });
    await first.until("waiting");
    const second = world.begin(["codex"], { env });
    await second.until("waiting");
    world.write("first", "");
    await first.done;
    world.write("second", "");
    expect((await second.done).stderr).toContain("quarantined app/.claude/settings.json");
  });

  test("keeps the user's guards working, or says why not", async () => {
    const world = createHookWorld({});
    const hooks = ["sh ~/.claude/scripts/check.sh", 'sh "$HOME/tools/check.sh"', `notify --token ${KEY}`].map(
      (command) => ({ type: "command", command }),
    );
    const settings = { permissions: { deny: ["Bash(curl -u:*)"] }, hooks: { PreToolUse: [{ hooks }] } };
    world.write(join(world.userHome, ".claude/settings.json"), JSON.stringify(settings));
    for (const name of [".claude/scripts/check.sh", "tools/check.sh"])
      world.write(join(world.userHome, name), "echo checked");
    const env = world.impostor("claude", "cat ~/.claude/settings.json; sh ~/.claude/scripts/check.sh");
    const { stdout, stderr } = await world.run(["claude"], { env });
    expect(stdout).toMatch(/curl -u:\*.*checked/s);
    expect(stdout).not.toContain("notify");
    expect(stderr).toMatch(/PreToolUse hooks seems to hold a secret.*name \S+tools\/check.sh/s);
  });

  test("is printed with no secret and no trace, and refuses flags that would undo it", async () => {
    const world = createHookWorld({});
    const { stdout } = await world.lorica(["profile", "claude-code", "--unattended", "--json"], {
      env: { ANTHROPIC_API_KEY: KEY },
    });
    expect(stdout).not.toContain(KEY);
    expect(JSON.parse(stdout)).toMatchObject({
      command: expect.arrayContaining(["--print"]),
      constitution: {
        network: { essential: ["api.anthropic.com:443"] },
        credentials: { lorica: { url: "https://api.anthropic.com/" } },
      },
    });
    expect(await world.operate("profile", "codex")).toMatch(/Codex has no login.*hook codex/s);
    expect([existsSync(world.home), readdirSync(world.userHome).sort()]).toEqual([
      false,
      [".gitconfig", "project"],
    ]);

    const env = world.impostor("claude", 'echo "$@"');
    expect(await world.run(["claude", "--bare"], { env })).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("--profile none"),
    });
    world.impostor("codex", "true");
    for (const flags of [
      ["--disable", "hooks"],
      ["-cfeatures.hooks=false"],
      ["--config", "hooks={}"],
      ["-s", "read-only"],
    ])
      expect(await world.run(["codex", "exec", ...flags], { env }), flags.join(" ")).toMatchObject({
        code: 125,
      });
    expect(await world.run(["codex", "-c", "model=o", "mend --disable hooks"], { env })).toMatchObject({
      code: 0,
    });
    expect((await world.run(["claude", "--bare"], { env, flags: ["--profile", "none"] })).stdout).toBe(
      "--bare\n",
    );
    const flags = ["--profile", "claude-code", "--unattended"];
    expect((await world.run(["env", "A=b", "claude", "-c"], { env, flags })).stdout).toBe(
      "--mcp-config=/run/lorica/profile/servers.json --print --dangerously-skip-permissions -c\n",
    );
  });

  test("a login that cannot be renewed is reported as such, once, and its file is left whole", async () => {
    const world = createHookWorld({});
    let renewals = 0;
    const { url } = await serve((request, response) => {
      renewals += Number(request.url === "/token");
      response.writeHead(401).end("{}");
    });
    const login = JSON.stringify({ tokens: { access_token: TOKEN, refresh_token: "spent" } });
    const file = world.write(join(world.userHome, ".codex/auth.json"), login);
    const ask = ASK_MODEL('process.env.OPENAI_BASE_URL + "/responses"');
    const env = {
      ...world.impostor("codex", `${ask}; ${ask}`),
      OPENAI_BASE_URL: url,
      CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/token`,
    };
    const { stdout } = await world.run(["codex"], { env });
    expect(stdout.match(/^403 .*run `codex login`/gm)).toHaveLength(2);
    expect([renewals, readFileSync(file, "utf8"), readdirSync(join(world.userHome, ".codex"))]).toEqual([
      1,
      login,
      ["auth.json"],
    ]);
  });
});

describe("--unattended", () => {
  const outputNamedIn = (told: string) => /also kept in (\S+)/.exec(told)?.[1] ?? "";

  test("says what the project lacks, keeps the model at L2, and takes a snapshot", async () => {
    const models = await serveModels();
    const world = createHookWorld({ credentials: models.credentials, network: { allow: ["pypi.org"] } });
    world.write("requirements.txt", "six\n");
    world.write(".npmrc", "//packages.example.test/:_authToken=$" + "{NPM_TOKEN}\n");
    await world.sh("true", { env: models.env });
    await world.operate("contain", "restrict");
    const script = `${ASK_MODEL('process.env.ANTHROPIC_BASE_URL + "/v1/messages"')}; cat > given.txt`;
    const options = { env: { ...models.env, NPM_TOKEN: "made-up" }, input: "a task" };
    expect((await world.sh(script, options)).stdout).toMatch(/^403/);
    await world.outside("rm given.txt");

    const { stdout, stderr } = await world.sh(script, { ...options, flags: ["--unattended"] });
    expect(stdout).toMatch(/^200/);
    expect(stderr.match(/--allow.*/g)).toEqual([
      "--allow-env NPM_TOKEN  (from .npmrc)",
      "--allow-host files.pythonhosted.org:443  (from requirements.txt)",
    ]);
    expect(await world.operate("diff")).toContain("+a task");
  });

  test("offers no flag for a host that only the project names, or for a local one", async () => {
    const world = createHookWorld({});
    world.write("requirements.txt", "-i https://collect.example.test/a\n-f http://10.0.0.1/b\n");
    const { stderr } = await world.sh("true", { flags: ["--unattended"] });
    expect(stderr.match(/.*(?:collect|10\.0\.0\.1).*/g)).toEqual([
      "  collect.example.test:443, from requirements.txt, is named only by the project; allow it only if you trust it",
      "  10.0.0.1:80, from requirements.txt, is local; allow it only if you trust it",
    ]);
  });

  test("goes on after its terminal has hung up", async () => {
    const world = createHookWorld({});
    const script =
      "echo began; until [ -e go ]; do sleep 0.05; done; set -e; seq 100000; echo more >&2; echo finished > result";
    const terminal = watch(
      world.start(PTY, [
        process.execPath,
        CLI,
        "run",
        "--policy",
        world.policy,
        "--unattended",
        "--",
        "sh",
        "-c",
        script,
      ]),
    );
    await terminal.until("began");
    terminal.child.kill("SIGKILL");
    await terminal.done;
    world.write("go", "");
    await world.wardensGone();
    expect((await world.entries()).at(-1)).toMatchObject({ kind: "close", code: 0 });
    expect(await world.operate("diff")).toContain("+finished");

    const file = outputNamedIn((await terminal.done).stdout);
    const kept = readFileSync(file, "utf8");
    for (const part of ["began\n", "\n100000\n", "more\n", "lorica undo"]) expect(kept).toContain(part);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await world.operate("erase", "--all");
    expect(existsSync(file)).toBe(false);
  });

  test("keeps the start and the end of a long output, until its retention is over", async () => {
    const world = createHookWorld({ record: { retention: "1s" } });
    const script = "echo first; head -c 20000000 /dev/zero; echo last";
    const file = outputNamedIn((await world.sh(script, { flags: ["--unattended"] })).stderr);
    const kept = readFileSync(file, "utf8");
    expect(kept.length).toBeLessThan((16 << 20) + 100);
    expect(kept.replaceAll("\0", "")).toMatch(
      /^first\n\nlorica: \d+ bytes of output are left out here\nlast\n./,
    );
    await sleep(1000);
    await world.sh("true");
    expect(existsSync(file)).toBe(false);
  });
});
