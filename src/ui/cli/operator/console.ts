import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { LoricaError } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { isInSandbox } from "../../../base/paths.js";
import type { ConsoleBackend } from "../../console/backend.js";
import { FleetBackend } from "../../console/fleet-backend.js";
import { LocalBackend } from "../../console/local/backend.js";
import { serveConsole } from "../../console/loopback.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { withLink } from "../fleet/common.js";
import { untilInterrupted } from "../terminal/input.js";
import { print, printNote } from "../terminal/output.js";

/** An absolute path, because `PATH` may include a folder that an agent can write to. */
const OPENER = "/usr/bin/xdg-open";

interface Flags {
  readonly fleet?: boolean;
  readonly port?: string;
  readonly open: boolean;
}

export async function openConsole(flags: Flags): Promise<void> {
  if (isInSandbox())
    throw new LoricaError("USAGE", "the console is only for the operator", "start it outside the sandbox");
  if (flags.fleet) return withLink("person", (link) => serve(new FleetBackend(link), flags));
  const backend = new LocalBackend(resolveHome());
  await serve(backend, flags).finally(() => backend.close());
}

async function serve(backend: ConsoleBackend, flags: Flags): Promise<void> {
  const stopped = once(untilInterrupted(), "abort");
  const served = await serveConsole(
    backend,
    flags.port === undefined ? 0 : parseWholeNumber("--port", flags.port),
  );
  print(served.newLink());
  printNote("That link works once, within ten minutes. Press Enter for another, and Ctrl-C to end.");
  // Every local user can read the link in the browser's command line. Only on Linux can the console check
  // which user opens it, so the browser is started only there.
  if (flags.open && process.platform === "linux" && process.stdout.isTTY)
    spawn(OPENER, [served.newSameUserLink()], { cwd: "/", stdio: "ignore", detached: true })
      .on("error", () => {}) // The link has been printed, so the user can open it.
      .unref();
  const keys = createInterface({ input: process.stdin, terminal: false }).on("line", () =>
    print(served.newLink()),
  );
  await stopped;
  keys.close();
  served.close();
}
