import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { createProgram } from "../../../src/ui/cli/program.js";
import { commandPath, commandsUnder } from "../../../src/ui/cli/usage.js";
import { createWorld, PROJECT } from "../../support/world.js";

const root = createProgram();
const ALL = [root, ...commandsUnder(root)];

function examplesOf(command: Command): string[] {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help.split("\nExamples:\n")[1]?.trim().split(/\n +/) ?? [];
}

/** The command that a line for a shell would run, or show the help of. Throws if the line does not parse. */
async function reachedBy(line: string): Promise<string> {
  const words = line.match(/"[^"]*"|'[^']*'|\S+/g) ?? [];
  const end = words.findIndex((word) => /^[<>|#]$/.test(word));
  const [name, ...args] = words
    .slice(0, end < 0 ? undefined : end)
    .map((word) => word.replace(/^["']|["']$/g, ""));
  expect(name).toBe("lorica");
  let reached = "";
  const stop = (command: Command): never => {
    reached = commandPath(command);
    throw new Error("not run");
  };
  const program = createProgram().hook("preAction", (_, command) => stop(command));
  program.addHelpText("beforeAll", ({ command }) => stop(command));
  await program.parseAsync(args, { from: "user" }).catch((error) => reached || Promise.reject(error));
  return reached;
}

test.each(ALL.map((command) => [commandPath(command), command] as const))(
  "%s has examples of its own, which parse",
  async (path, command) => {
    const examples = examplesOf(command);
    expect(examples).not.toEqual([]);
    for (const example of examples) expect(`${await reachedBy(example)} `).toMatch(new RegExp(`^${path} `));
  },
);

test.each(["run -- sh", "run sh", "memory add -- hello", "memory forget --session"])(
  "`lorica help %s` shows help, and does nothing else",
  async (words) => {
    const { stdout } = await createWorld().lorica(["help", ...words.split(" ")]);
    expect(stdout).toContain(`Usage: lorica ${words.replace(/ (--|sh).*/, "")} `);
  },
);

test("the commands of the README and the tutorial parse", async () => {
  const lines = ["README.md", "docs/getting-started/tutorial.md"].flatMap(
    (page) => readFileSync(join(PROJECT, page), "utf8").match(/^lorica .*/gm) ?? [],
  );
  expect(lines.length).toBeGreaterThan(10);
  for (const line of lines) expect(await reachedBy(line), line).toMatch(/^lorica \w/);
});

test.each([
  ["lorica lgo", "unknown command 'lgo'", "did you mean log?"],
  ["lorica search x", "unknown command 'search'", "did you mean lorica memory search?"],
  ["lorica ./agent now", "unknown command", "lorica run -- ./agent now"],
  ["lorica memory list", "unknown command 'list'", "lorica memory export"],
  ["lorica --json status", "unknown option '--json'", "flags go after the command"],
  ["lorica run --alow-host x -- true", "unknown option", "did you mean --allow-host?"],
  ["lorica discard 72ac", "too many arguments", "--run 72ac"],
  ["lorica log audit.jsonl", "too many arguments", "`lorica verify`"],
  ["lorica stop", "unknown command", "lorica contain 5"],
  ["lorica memory delete x", "unknown command", "lorica memory forget"],
  ["lorica run --deny-path -- cat .env", "value is missing", "`lorica run --help`"],
  ["lorica anchor stauts", "too many arguments", "are status, off"],
  ["lorica agent rules lsit", "too many arguments", "are list, pin"],
  ["lorica report", "--out <file>", "`lorica report --help`"],
  ["lorica log --format xml", "choices are csv, ocsf", "`lorica log --help`"],
])("%s is told the cause and the next step", async (line, cause, step) => {
  await expect(reachedBy(line)).rejects.toMatchObject({
    code: "USAGE",
    message: expect.stringContaining(cause),
    hint: expect.stringContaining(step),
  });
});

test("the first help has every command under a heading", () => {
  expect(root.commands.filter((command) => !command.helpGroup()).map(commandPath)).toEqual([]);
});

test("a flag has one short form, and takes a value everywhere or nowhere", () => {
  const forms = new Map<string | undefined, string>();
  for (const command of ALL) {
    for (const { long, short, required } of command.options) {
      const form = `${short} ${long} ${required}`;
      expect(form, commandPath(command)).toBe(forms.get(long) ?? form);
      forms.set(long, form);
    }
  }
});

test("every command that reports takes --json", () => {
  const reporting =
    /^(status|log|list|show|info|verify|check|diff|doctor|inspect|search|recall|metrics|members|orders|grants|whoami)$/;
  const without = ALL.filter(
    (command) => reporting.test(command.name()) && !command.options.some(({ long }) => long === "--json"),
  );
  expect(without.map(commandPath)).toEqual([]);
});
