// The command reference, from the same definitions that `--help` prints.
import { createProgram } from "../../dist/ui/cli/program.js";
import { commandPath } from "../../dist/ui/cli/usage.js";

/** @typedef {import("commander").Command} Command */

const INTRODUCTION = `# Commands

This page lists every command, with the same text that \`lorica COMMAND --help\` prints. [The glossary](glossary.md)
explains the terms. In a usage line, \`<name>\` is required, \`[name]\` is optional, and \`...\` means one or more.

Every command takes \`-h\` or \`--help\`, and \`lorica --version\` prints the version. Results go to stdout. Notes and
errors go to stderr.`;

const EXIT_CODES = `## Exit codes

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | A check failed, the command could do only part of its work, or it stopped with \`LEDGER_ALTERED\` |
| 2 | Any other error, such as a wrong option or a file that cannot be read |

\`lorica run\` passes on the result of its command instead:

| Exit code | Meaning |
|---|---|
| The command's own | The command exited |
| 128 plus a signal's number | That signal killed the command |
| 126 or 127 | The command could not start |
| 125 | Lorica refused or ended the run |
| 2 | Usage error |

[Errors](errors.md) lists the error codes and what to do about each.`;

/** Help that Commander adds by itself is left out. @param {Command} command @returns {Command[]} */
function subcommandsOf(command) {
  const visible = command.createHelp().visibleCommands(command);
  return command.commands.filter((each) => visible.includes(each));
}

/** Escapes what Markdown would interpret, except inside code spans. @param {string} text @returns {string} */
function escapeMarkdown(text) {
  return text.replace(/`[^`]*`|[*<\\]/g, (match) => (match.length > 1 ? match : `\\${match}`));
}

/** @param {string} text @returns {string} */
function capitalize(text) {
  return text.replace(/^[a-z]+(?=[ ,])/, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}

/** A two-column table, or nothing if it has no rows. @param {string} heading @param {string[][]} rows @returns {string[]} */
function table(heading, rows) {
  if (rows.length === 0) return [];
  const lines = rows.map(([term, text = ""]) => [term, escapeMarkdown(capitalize(text))]);
  const body = lines.map((cells) => `| ${cells.map((cell) => cell?.replaceAll("|", "\\|")).join(" | ")} |`);
  return [[`| ${heading} | Description |`, "|---|---|", ...body].join("\n")];
}

/** @param {Command[]} commands @returns {string[]} */
function commandTable(commands) {
  const link = (/** @type {string} */ path) => `[\`${path}\`](#${path.replaceAll(" ", "-")})`;
  return table(
    "Command",
    commands.map((command) => [link(commandPath(command)), command.summary()]),
  );
}

/** Commander exposes the text after the options only by printing it. @param {Command} command @returns {string[]} */
function examplesOf(command) {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const lines = help.split("\nExamples:\n")[1]?.trim().split(/\n +/);
  return lines ? ["Examples:", ["```sh", ...lines, "```"].join("\n")] : [];
}

/** The blocks for a command, and then for its subcommands. @param {Command} command @param {number} depth @returns {string[]} */
function section(command, depth) {
  const help = command.createHelp();
  const options = command.options.filter(({ hidden }) => !hidden);
  return [
    `${"#".repeat(depth)} ${commandPath(command)}`,
    escapeMarkdown(command.description()),
    ["```text", `${commandPath(command)} ${command.usage()}`, "```"].join("\n"),
    ...table(
      "Argument",
      command.registeredArguments.map((each) => [`\`${each.name()}\``, help.argumentDescription(each)]),
    ),
    ...table(
      "Option",
      options.map((each) => [
        `\`${each.flags}\``,
        help.optionDescription(each) + (each.mandatory ? " (required)" : ""),
      ]),
    ),
    ...commandTable(subcommandsOf(command)),
    ...examplesOf(command),
    ...subcommandsOf(command).flatMap((each) => section(each, depth + 1)),
  ];
}

/** @returns {Promise<string>} */
export async function render() {
  const commands = subcommandsOf(createProgram());
  const groups = [...new Set(commands.map((command) => command.helpGroup()))].map((heading) => ({
    title: heading.replace(/:$/, ""),
    members: commands.filter((command) => command.helpGroup() === heading),
  }));
  const blocks = [
    INTRODUCTION,
    "## Contents",
    ...groups.flatMap(({ title, members }) => [`**${title}**`, ...commandTable(members)]),
    EXIT_CODES,
    ...groups.flatMap(({ title, members }) => [
      `## ${title}`,
      ...members.flatMap((each) => section(each, 3)),
    ]),
  ];
  return `${blocks.join("\n\n")}\n`;
}
