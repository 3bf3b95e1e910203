import { expect, test } from "vitest";
import { createAgentWorld, KEY } from "../support/coding-agents.js";

test("two Claude Codes and two Codexes work on one repository at once, and all four land, attested", async () => {
  const world = await createAgentWorld();
  await world.outside("seq 40 > shared.txt; git add .; git commit -qm numbers");
  const agents = ["claude", "codex", "claude", "codex"].map((program, index) => {
    const task = `Task-${index} of four.`;
    const shell = (script: string) =>
      program === "claude"
        ? { tool: "Bash", input: { command: script } }
        : { tool: "exec_command", input: { cmd: script } };
    const edit = `sed -i s/^${index * 10 + 5}$/agent${index}/ shared.txt`;
    world.playFor(
      task,
      shell(
        `${edit}; grep -c agent shared.txt > seen-${index}.txt; git add -A; git commit -qm 'Task ${index}'`,
      ),
      shell(`touch loose-${index}.txt`),
      "Done.",
    );
    return [program, task];
  });

  // The model answers no agent until all four are at work.
  let allStarted: Promise<unknown> | undefined;
  world.vendor.beforeAnswer = async () => {
    allStarted ??= expect
      .poll(async () => (await world.status()).drafts, { timeout: 60_000, interval: 400 })
      .toMatchObject(agents.map(() => ({ state: "running" })));
    await allStarted;
  };
  const env = { ANTHROPIC_API_KEY: KEY, OPENAI_API_KEY: KEY };
  const results = await Promise.all(
    agents.map((command) => world.complete(world.confined(command, ["--draft", "--unattended"]), { env })),
  );
  for (const result of results)
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Done.") });
  expect(await world.outside("git status --short; git log --format=%s -1")).toBe("numbers\n");

  const { drafts } = await world.status();
  for (const _ of drafts) await world.operate("apply");
  expect(
    await world.outside("grep agent shared.txt; cat seen-*; git status --short; git fsck --no-dangling"),
  ).toBe(
    `agent0\nagent1\nagent2\nagent3\n${"1\n".repeat(4)}${[0, 1, 2, 3].map((index) => `?? loose-${index}.txt\n`).join("")}`,
  );
  expect((await world.status()).drafts).toEqual([]);

  for (const { id } of drafts) await world.operate("attest", "--run", id);
  const key = (await world.operate("keys", "export-public")).trim();
  const commits = (await world.outside("git log --format=%H --grep=^Task")).trim().split("\n");
  expect(commits).toHaveLength(4);
  for (const commit of commits) await world.operate("verify", "--commit", commit, "--pubkey", key);
  await world.operate("verify");
});
