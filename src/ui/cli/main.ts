#!/usr/bin/env node
// The entry point: parses the command line, runs the command, and turns an error into a message and an exit code.
import { type Command, CommanderError } from "commander";
import { errorCode, LoricaError } from "../../base/errors.js";
import { createProgram } from "./program.js";
import { EXIT, printError } from "./terminal/output.js";
import { helpHint, wordsForHelp } from "./usage.js";

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") process.exit(); // `lorica log | head` is a normal way to stop reading.
  printError(new Error(`cannot write standard output: ${error.message}`));
  process.exit(EXIT.usage);
});
process.stderr.on("error", () => {}); // If stderr is closed, still exit with the right code.

const [first, ...rest] = process.argv.slice(2);
const program = createProgram(first);
let running: Command | undefined;

program
  .hook("preAction", (_, command) => {
    running = command;
  })
  // Commander's built-in `help` command does not handle nested subcommands.
  .parseAsync(first === "help" ? wordsForHelp(program, rest) : process.argv.slice(2), { from: "user" })
  .catch((error) => {
    const isMisuse = error instanceof LoricaError && error.code === "USAGE";
    if (!(error instanceof CommanderError))
      printError(error, isMisuse && running ? helpHint(running) : undefined);
    if (error instanceof CommanderError && error.exitCode === 0) process.exitCode = EXIT.fine;
    else process.exitCode = errorCode(error) === "LEDGER_ALTERED" ? EXIT.checkFailed : EXIT.usage;
  });
