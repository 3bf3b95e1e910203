import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { findImports } from "../../../src/sandbox/profile/setup/imports.js";
import { findSecretsInProse } from "../../../src/sandbox/profile/setup/limits.js";
import { createWardedWorld } from "../../support/warded.js";

const TOKEN = `ghp_${"a1B2".repeat(9)}`;

/** A user of Claude Code. The files are named from the home folder, and an object is written as JSON. */
function createUser(files: Record<string, string | object>, constitution: object = {}) {
  const world = createWardedWorld(constitution);
  const at = (name: string) => join(world.userHome, name);
  const put = (name: string, content: string | object) =>
    world.write(at(name), typeof content === "string" ? content : JSON.stringify(content));
  for (const [name, content] of Object.entries(files)) put(name, content);
  return {
    ...world,
    at,
    put,
    link(name: string, target: string) {
      mkdirSync(dirname(at(name)), { recursive: true });
      symlinkSync(at(target), at(name));
    },
    /** Runs a script in the home folder. `outside` holds the notes on what stays outside. */
    async inside(script: string, ...flags: string[]) {
      const result = await world.sh(`cd; ${script}`, { flags: ["--profile", "claude-code", ...flags] });
      const notes = result.stderr.replaceAll(world.userHome, "~").match(/(?<=^lorica: ).*stays? outside.*/gm);
      return { ...result, outside: notes ?? [] };
    },
  };
}

const readable = (...names: string[]) =>
  `for f in ${names.join(" ")}; do cat $f >/dev/null 2>&1 && echo $f; done`;

describe("instruction files", () => {
  test.each([
    ["@a.md, @./b.md#top and **@/c.md**.", ["/in/a.md", "/in/b.md", "/c.md"], []],
    ["- @~/two\\ words.md", [join(homedir(), "two words.md")], []],
    ["`@a.md` me@b.md <!-- @c.md\n--> @d.md", ["/in/d.md"], ["/in/a.md", "/in/b.md", "/in/c.md"]],
    ["````\n```\n@a.md\n````\n@b.md\r\n~~~\n@c.md", ["/in/b.md"], ["/in/a.md", "/in/c.md"]],
  ])("the imports of %j", (text, found, notFound) => {
    const imports = findImports(text, "/in");
    expect(imports).toEqual(expect.arrayContaining(found));
    expect(imports.filter((path) => notFound.includes(path))).toEqual([]);
  });

  test.each([
    ["Token: use the one in the vault.\npassword: string\nSet `API_KEY=your-key`.", []],
    ["Use postgres://app@db/shop, not postgres://app:sesame@db/shop.", ["app:sesame"]],
    [`Push with ${TOKEN}.`, [TOKEN]],
    ["Staging has `DB_PASSWORD=hunter2024` set.", ["hunter2024"]],
    ["It is known-value here.", ["known-value"]],
  ])("the secrets in %j", (text, secrets) => {
    expect(findSecretsInProse(text, ["known-value"])).toEqual(secrets);
  });

  test("the user's imports are shown alone and read-only, and each that stays outside is named once", async () => {
    const names = ["ok.md", "deep.md", "token.md", "tool.json", "denied.md", "unnamed.md"];
    const user = createUser({
      ".claude/CLAUDE.md": `@~/n/ok.md @~/n/token.md @~/n/tool.json @~/n/denied.md @~/n/missing.md @someone
        @.credentials.json @../../state/notes.md`,
      ".claude/.credentials.json": {},
      "../state/notes.md": "",
      ...Object.fromEntries(names.map((name) => [`n/${name}`, "@deep.md @ok.md @token.md"])),
      "n/token.md": TOKEN,
    });
    const script = `${readable(".claude/.credentials.json", "../state/notes.md")}; cd n; ls; echo more >> ok.md`;
    const { stdout, code, outside } = await user.inside(script, "--deny-path", "~/**/denied.*");
    expect([stdout, code]).toEqual(["deep.md\nok.md\n", 2]);
    const by = ", which ~/.claude/CLAUDE.md refers to, stays outside:";
    expect(outside).toEqual([
      `~/n/token.md${by} it seems to hold a secret; to show it, add --allow-read ~/n/token.md`,
      `~/n/tool.json${by} only Markdown and text files are carried in; to show it, add --allow-read ~/n/tool.json`,
      `~/n/denied.md${by} it is denied, by \`files.deny\` or --deny-path`,
      expect.stringMatching(/^~\/.claude\/.credentials.json.*keys and logins are kept there/),
      expect.stringMatching(/state\/notes.md.*keys and logins are kept there/),
    ]);

    const allowed = await user.inside("cat n/token.md", "--allow-read", user.at("n/token.md"));
    expect([allowed.stdout, allowed.outside.join()]).toEqual([
      TOKEN,
      expect.not.stringContaining("token.md"),
    ]);
  });

  test("no import or link that an agent could have written shows another file", async () => {
    const user = createUser({
      ".claude/CLAUDE.md": "@~/project/NOTES.md @~/old/style.md @~/old/link.md @~/project/link.md",
      "project/CLAUDE.md": "@~/private/a.md @~/private/id_rsa",
      "project/NOTES.md": "@~/private/b.md",
      "old/style.md": "@~/private/c.md",
      ...Object.fromEntries(
        ["a.md", "b.md", "c.md", "d.md", "e.md", "id_rsa"].map((name) => [`private/${name}`, ""]),
      ),
    });
    await user.sh("ln -s ~/private/d.md ~/old/link.md; ln -s ~/private/e.md link.md", {
      flags: ["--allow-write", user.at("old")],
    });
    const { stdout, outside } = await user.inside(readable("old/style.md", "old/link.md", "private/*"));
    expect(stdout).toBe("old/style.md\n");
    expect(outside).toHaveLength(6);
    for (const note of outside) expect(note).toContain("an agent or someone else could have written that");
    expect(outside.filter((note) => !note.includes("--allow-read"))).toEqual([
      expect.stringContaining("id_rsa"),
    ]);
  });

  test("a parent folder brings in only its own files, and a hidden repository none", async () => {
    const user = createUser({
      "CLAUDE.md": "@AGENTS.md @../beyond.md",
      "AGENTS.md": "",
      "../beyond.md": "",
      "../.claude/rules/deep/rule.md": "",
      "project/CLAUDE.md": "",
      "project/app/a.txt": "",
    });
    user.link("CLAUDE.local.md", "../beyond.md");
    await user.repository();
    user.setPolicy({ files: { repository: false } });
    const files = ["CLAUDE.md", "AGENTS.md", "../.claude/rules/deep/rule.md"];
    const { stdout, stderr } = await user.sh(
      `cd; ${readable(...files, "../beyond.md", "CLAUDE.local.md", "project/CLAUDE.md")}`,
      { flags: ["--profile", "claude-code"], cwd: user.at("project/app") },
    );
    expect(stdout.trim().split("\n")).toEqual(files);
    expect(stderr.match(/stays outside: .*?;/g)).toEqual([
      "stays outside: the rest of the repository is hidden;",
      "stays outside: an agent or someone else could have written that link;",
    ]);
  });

  test("a file that two agents share is shown even when the home folder is, and their logins are not", async () => {
    const user = createUser({
      ".claude/CLAUDE.md": "@~/.codex/AGENTS.md",
      ".codex/AGENTS.md": "",
      ".codex/auth.json": {},
    });
    const { stdout } = await user.inside(readable(".codex/*"), "--allow-read", user.userHome);
    expect(stdout).toBe(".codex/AGENTS.md\n");
  });
});

describe("plugins", () => {
  function createMarketplace(source: string) {
    const user = createUser({
      "market/.claude-plugin/marketplace.json": { plugins: [{ source }, { source: { source: "github" } }] },
      "market/tidy/SKILL.md": "",
      "market/tidy/.env": `API_TOKEN=${TOKEN}\n`,
      "market/tidy/denied.txt": "",
      "market/unrelated.txt": "",
      "private/a.md": "",
    });
    user.put(".claude/plugins/known_marketplaces.json", { mine: { installLocation: user.at("market") } });
    return user;
  }

  test("of a local marketplace, only the listed plugins are shown, without their secrets", async () => {
    const user = createMarketplace("./tidy");
    user.put(".claude/plugins/cache/mine/tidy/1/.env", `API_TOKEN=${TOKEN}\n`);
    const script = `${readable("market/*.txt", "market/tidy/*")}; cat market/tidy/.env .claude/plugins/cache/*/*/1/.env`;
    const { stdout, outside } = await user.inside(script, "--deny-path", "~/**/denied.*");
    expect(stdout).toMatch(/^market\/tidy\/SKILL.md\n(?:API_TOKEN=.*\n){2}$/);
    expect([stdout.includes(TOKEN), outside]).toEqual([false, []]);
  });

  test.each([
    ["leads out of it", "../private", "other files would show too"],
    ["could have been written by an agent", "./tidy", "an agent could have changed what is listed"],
  ])("a catalogue that %s shows nothing, and the named flag works", async (_, source, reason) => {
    const user = createMarketplace(source);
    if (source === "./tidy") await user.sh("true", { flags: ["--allow-write", user.at("market")] });
    const script = readable("market/tidy/SKILL.md", "private/a.md");
    expect(await user.inside(script)).toMatchObject({
      stdout: "",
      outside: [`the plugins in ~/market stay outside: ${reason}; to load them, add --allow-read ~/market`],
    });
    expect(await user.inside(script, "--allow-read", user.at("market"))).toMatchObject({
      stdout: "market/tidy/SKILL.md\n",
      outside: [],
    });
  });

  test.each([false, true])(
    "another agent's skills are shared, and nothing else of its folder (home shown: %s)",
    async (showsHome) => {
      const user = createUser({
        ".pi/agent/settings.json": { skills: ["~/.claude/skills", "~/.claude/projects", "~/.codex"] },
        ".claude/skills/a/run.sh": "",
        ".claude/skills/a/denied.txt": "",
        ".claude/skills/a/.env": `API_TOKEN=${TOKEN}\n`,
        ".claude/projects/a.jsonl": "",
        ".claude/.credentials.json": {},
        ".codex/auth.json": {},
      });
      const script = readable(".claude/skills/a/*", ".claude/projects/*", ".claude/.cred*", ".codex/*");
      const flags = [
        "--profile",
        "pi",
        "--deny-path",
        "~/**/denied.*",
        ...(showsHome ? ["--allow-read", user.userHome] : []),
      ];
      const { stdout, outside } = await user.inside(`${script}; cat .claude/skills/a/.env`, ...flags);
      expect(stdout).toMatch(/^.claude\/skills\/a\/run.sh\nAPI_TOKEN=lorica-masked-\w+\n$/);
      expect(outside.filter((note) => note.includes("plugins"))).toEqual(
        ["~/.claude/projects", "~/.codex"].map(
          (path) =>
            `the plugins in ${path} stay outside: that is another agent's folder; copy them elsewhere`,
        ),
      );
    },
  );

  test("the host's own marks are no refusal, but a change to a plugin is", async () => {
    const user = createUser({
      ".claude/plugins/cache/m/p/1/.in_use/7": "",
      ".claude/plugins/cache/m/p/1/run.sh": "",
    });
    const { stderr } = await user.inside(
      "cd .claude/plugins/cache/m/p/1; touch .in_use/8 .orphaned_at; echo > run.sh",
    );
    expect(stderr.match(/^ {2}refused .*/gm)).toEqual([expect.stringContaining("run.sh")]);
    expect(readdirSync(user.at(".claude/plugins/cache/m/p/1")).sort()).toEqual([".in_use", "run.sh"]);
  });
});

test("a host can keep its state beside the plugins when its folder is a link into dotfiles", async () => {
  const user = createUser({ "dotfiles/claude/plugins/cache/m/p/1/run.sh": "" });
  user.link(".claude", "dotfiles/claude");
  const { code, stderr } = await user.inside("mkdir .claude/plugins/store");
  expect([code, stderr.includes("refused")]).toEqual([0, false]);
  expect(readdirSync(user.at(".claude/plugins"))).toEqual(["cache"]);
});

describe("the host's own memory", () => {
  function createMemory(files: Record<string, string>) {
    const user = createUser({});
    const folder = `.claude/projects/${user.workspace.replace(/[^A-Za-z\d]/g, "-")}/memory`;
    for (const [name, text] of Object.entries(files)) user.put(`${folder}/${name}`, text);
    return { user, folder };
  }

  test("follows the user's changes, keeps the agent's, and never goes back out", async () => {
    const { user, folder } = createMemory({
      "MEMORY.md": "one\ntwo\n",
      "old.md": "",
      "login.md": `Use ${TOKEN}\n`,
    });
    user.put(`${folder}/../conversation.jsonl`, "");
    const first = await user.inside(`cd ${folder}; cat MEMORY.md login.md; ls ..; echo agent >> MEMORY.md`);
    expect(first.stdout).toBe("one\ntwo\nUse [redacted]\nmemory\n");
    expect(first.stderr).toContain("login.md seems to hold a secret");
    expect(readFileSync(user.at(`${folder}/MEMORY.md`), "utf8")).toBe("one\ntwo\n");

    user.put(`${folder}/MEMORY.md`, "one\nthree\n");
    rmSync(user.at(`${folder}/old.md`));
    const second = await user.inside(`cd ${folder}; cat MEMORY.md; ls *.md`, "--deny-path", "~/**/login.md");
    expect(second.stdout).toBe("one\nthree\nagent\nMEMORY.md\n");
    expect(user.stored(TOKEN)).toEqual([]);
  });

  test("is not written through a link that the agent left", async () => {
    const { user, folder } = createMemory({ "MEMORY.md": "one\n" });
    user.put("target/mine.md.outside", "");
    await user.inside(`rm -r ${folder}; ln -s ~/target ${folder}`);
    const { code, stderr } = await user.inside("true");
    expect([code, stderr]).toEqual([0, expect.stringContaining("it is behind a symbolic link")]);
    expect(existsSync(user.at("target/MEMORY.md"))).toBe(false);
    expect(readdirSync(user.at("target"))).toEqual(["mine.md.outside"]);
  });
});
