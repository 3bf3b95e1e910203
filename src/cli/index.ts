#!/usr/bin/env node
import { CommanderError } from "commander";
import { errorCode } from "../errors.js";
import { EXIT, printError } from "./output.js";
import { createProgram } from "./program.js";

// `lorica log | head` is a normal way to stop reading.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

createProgram(process.argv[2])
  .parseAsync()
  .catch((error) => {
    if (!(error instanceof CommanderError)) printError(error);
    if (error instanceof CommanderError && error.exitCode === 0) process.exitCode = EXIT.fine;
    else process.exitCode = errorCode(error) === "LEDGER_ALTERED" ? EXIT.checkFailed : EXIT.usage;
  });
