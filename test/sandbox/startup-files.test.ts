import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createConfinedWorld } from "../support/confined.js";

describe("with no profile", () => {
  const FILES = [
    ...[".mcp.json", ".claude/settings.json", ".codex/config.toml", "app/.mcp.json"],
    ...[".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json", "opencode.json"],
    ...[".gemini/commands/a.toml", ".opencode/plugins/a.js", ".pi/extensions/a.ts", ".goose/recipes/a.yaml"],
    ...[".aider.conf.yml", "app/.pi/SYSTEM.md", ".github/hooks/a.json", ".github/extensions/a/extension.mjs"],
    ".github/mcp.json",
  ];

  test.each(["a repository", "a plain folder"])("no agent's start-up file is left in %s", async (kind) => {
    const world = createConfinedWorld();
    if (kind === "a repository") await world.repository();
    const { stderr } = await world.sh(
      `for file in ${FILES.join(" ")}; do mkdir -p $(dirname $file); echo {} > $file; done`,
    );
    expect(FILES.filter((file) => existsSync(join(world.workspace, file)))).toEqual([]);
    expect(stderr).toMatch(/refused +write \.mcp\.json/);
    expect(stderr).toMatch(/refused +write \.claude\/settings\.json/);
    expect(stderr).toContain("quarantined app/.mcp.json");
  });

  test("a link cannot stand in for a part of .github, whose other files are ordinary work", async () => {
    const world = createConfinedWorld();
    await world.repository();
    await world.sh(
      "mkdir -p x hooks .github/workflows; echo {} | tee x/a.json hooks/a.json .github/workflows/ci.yml; ln -s ../x .github/hooks",
    );
    const left = [".github/hooks", ".github/workflows/ci.yml", "hooks/a.json"];
    expect(left.map((path) => existsSync(join(world.workspace, path)))).toEqual([false, true, true]);
  });

  test("the user's own are put back, and a link cannot stand in for an editor's folder", async () => {
    const world = createConfinedWorld();
    const own = [".claude/settings.json", ".vscode/mcp.json"].map((file) => world.write(file, "mine"));
    await world.repository();
    await world.sh(
      "echo planted | tee .claude/settings.json .vscode/mcp.json; mkdir x; echo {} > x/mcp.json; ln -s x .cursor",
    );
    expect(own.map((file) => readFileSync(file, "utf8"))).toEqual(["mine", "mine"]);
    expect(existsSync(join(world.workspace, ".cursor/mcp.json"))).toBe(false);
  });

  test.each(["a repository", "a plain folder"])("the user's edits during a run stay in %s", async (kind) => {
    const world = createConfinedWorld();
    for (const name of ["settings.json", "commands/old.md"]) world.write(`.claude/${name}`, "old\n");
    if (kind === "a repository") await world.repository();
    const script = "git status -s; echo planted > .claude/hooks.json; echo ready; read line";
    const run = world.begin(["sh", "-c", script]);
    await run.until("ready");
    await world.outside(
      "cd .claude; sed -i s/old/mine/ settings.json; echo mine > settings.local.json; rm commands/old.md",
    );
    run.child.stdin?.end("\n");
    expect((await run.done).stderr).not.toMatch(/quarantined|put back/);
    expect(await world.outside("grep -r . .claude | sort")).toBe(
      ".claude/settings.json:mine\n.claude/settings.local.json:mine\n",
    );
  });

  test.each([
    ["a hard link", "ln .claude/settings.json other", "true", "other"],
    [
      "a symbolic link",
      "mv .claude/settings.json other; ln -s ../other .claude/settings.json",
      "true",
      "other",
    ],
    [
      "a folder that the user has replaced",
      "true",
      "cp -r .claude new; rm -r .claude; mv new .claude",
      ".claude/settings.json",
    ],
  ])("a write through %s does not pass for the user's", async (_, before, during, target) => {
    const world = createConfinedWorld();
    world.write(".claude/settings.json", "mine\n");
    await world.outside(before);
    await world.repository();
    const run = world.begin(["sh", "-c", `echo ready; read line; echo planted > ${target}`]);
    await run.until("ready");
    await world.outside(during);
    run.child.stdin?.end("\n");
    await run.done;
    expect(await world.outside("cat .claude/settings.json")).toBe("mine\n");
  });

  test("git can still change an agent's folder, which is then swept", async () => {
    const world = createConfinedWorld();
    await world.repository();
    await world.outside(
      "mkdir .claude; echo mine > .claude/settings.json; git add .; git commit -qm settings",
    );
    const { stdout, stderr } = await world.sh(
      "git checkout -q HEAD~; ls -d .claude; git checkout -q main; cat .claude/*; echo planted > .claude/new.md",
    );
    expect(stdout).toBe("mine\n");
    expect(stderr).toContain("quarantined .claude/new.md");
  });

  test("git can change an agent's folder while a process is in it", async () => {
    const world = createConfinedWorld();
    await world.repository();
    await world.outside(
      "mkdir .claude; for n in 1 2; do echo $n > .claude/settings.json; git add .; git commit -qm $n; done",
    );
    const { stdout } = await world.sh("cd .claude; git checkout -q HEAD~; cat settings.json; git status -s");
    expect(stdout).toBe("1\n");
  });

  test.each([
    ["git clean -qfd", "true"],
    ["git stash -qu", "true"],
    ["rm -r .claude", "git add .; git commit -qm settings"],
  ])("an agent's folder that is open as it is emptied can be removed: %s", async (removal, before) => {
    const world = createConfinedWorld();
    await world.repository();
    world.write(".claude/settings.json", "mine\n");
    await world.outside(before);
    const { code, stderr } = await world.sh(`${removal} && test ! -e .claude`);
    expect(code, stderr).toBe(0);
  });

  test("one that is allowed by name can be written", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const result = await world.sh("echo {} > .mcp.json", { flags: ["--allow-create", ".mcp.json"] });
    expect(result.code).toBe(0);
    expect(await world.outside("cat .mcp.json")).toBe("{}\n");
  });

  test("a writable home folder keeps an agent's new transcripts, and its settings as they were", async () => {
    const world = createConfinedWorld();
    world.write(join(world.userHome, ".claude/settings.json"), "mine\n");
    await world.sh("echo said > ~/.claude/history.jsonl; echo planted > ~/.claude/settings.json", {
      flags: ["--allow-write", world.userHome],
    });
    expect(await world.outside("cat ~/.claude/*")).toBe("said\nmine\n");
  });
});

test("each file that a shell or an editor would run is named on a line of its own, even with --quiet", async () => {
  const world = createConfinedWorld();
  const files = [".envrc", ".vscode/tasks.json", "a/.envrc", "b/.envrc", "mise.toml", "z.code-workspace"];
  const script = `mkdir -p .vscode a b node_modules/c; touch $(seq 300) node_modules/c/.envrc ${files.join(" ")}`;
  const { stderr } = await world.sh(script, { flags: ["--quiet"] });
  expect(Array.from(stderr.matchAll(/^ {2}review +(\S+)/gm), ([, path]) => path).sort()).toEqual(files);
  expect(files.filter((file) => !existsSync(join(world.workspace, file)))).toEqual([]);
});
