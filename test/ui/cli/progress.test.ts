import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openLedger } from "../../../src/ledger/open.js";
import { createProgram } from "../../../src/ui/cli/program.js";
import { createWorld } from "../../support/world.js";

const ERASE = "\r\u001b[K";

/** What a command writes to stderr while every look at the clock finds it a second later. */
async function stderrOf(line: string, isTTY: boolean): Promise<string> {
  const world = createWorld();
  vi.stubEnv("LORICA_HOME", world.home).stubEnv("LORICA_AGENT", "a");
  const ledger = await openLedger({ agent: "a" });
  for (const request of ["one", "two"]) await ledger.append({ type: "tool", trigger: { request } });
  await ledger.close();
  const wasTTY = process.stderr.isTTY;
  onTestFinished(() => {
    process.stderr.isTTY = wasTTY;
    vi.restoreAllMocks().unstubAllEnvs();
  });
  process.stderr.isTTY = isTTY;
  let nowMs = performance.now();
  vi.spyOn(performance, "now").mockImplementation(() => (nowMs += 1000));
  vi.spyOn(process.stdout, "write").mockReturnValue(true);
  const written = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const args = line.split(" ").map((word) => (word === "FILE" ? join(world.workspace, "out") : word));
  await createProgram().parseAsync(args, { from: "user" });
  return written.mock.calls.map(([text]) => text).join("");
}

test.each([
  "export --out FILE",
  "export --bundle --out FILE",
  "report --out FILE",
  "otel --out FILE",
  "agent card --out FILE",
  "agent metrics",
  "memory key",
])("%s shows progress on a terminal, and takes it away again", async (line) => {
  const [, drawn, ...later] = (await stderrOf(line, true)).split(ERASE);
  expect(drawn).toMatch(/^(1 record|[a-z ]+\.\.\.)$/);
  expect(later.at(-1)).toMatch(/^$|^[A-Z].*\n$/s);
});

test("there is none in a file or a pipe", async () => {
  expect(await stderrOf("report --out FILE", false)).toMatch(/^Wrote a report/);
});
