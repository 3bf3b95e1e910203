#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT, printError } from "./output.js";
import { createProgram } from "./program.js";

// `lorica log | head` is a normal way to stop reading.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  await createProgram().parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) printError(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.fine : EXIT.usage;
}
