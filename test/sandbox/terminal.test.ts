import { readFileSync, statSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createConfinedWorld, eventually, PROBE, PTY, watch } from "../support/confined.js";
import { CLI } from "../support/world.js";

const LORICA = `node ${CLI} run -q`;

function onTerminal(...command: string[]) {
  const world = createConfinedWorld();
  const session = watch(world.start(PTY, command, { env: { PS1: "prompt> ", TERM: "dumb" } }));
  return { ...session, world, type: (text: string) => session.child.stdin?.write(text) };
}

const script = (text: string) => onTerminal("sh", "-c", text);

test("the command has a terminal of the user's size, which is not the user's", async () => {
  const { stdout } = await script(
    `stat -Lc %d /dev/stdin; ${LORICA} -- sh -c 'stat -Lc %d /dev/stdin; tty; stty size < /dev/tty'`,
  ).done;
  const [outer, inner, ...rest] = stdout.trim().split("\r\n");
  expect(inner).not.toBe(outer);
  expect(rest).toEqual(["/dev/pts/0", "24 80"]);
});

test("a full-screen program gets single keys and sees a resize", async () => {
  const program = `process.stdin.setRawMode(true).on("data", (key) => key[0] === 113 ? process.exit(0) : console.log("key", key[0]));
    process.stdout.on("resize", () => console.log("size", ...process.stdout.getWindowSize())); console.log("ready")`;
  const session = onTerminal("node", CLI, "run", "node", "-e", program);
  await session.until("ready");
  session.type("\x03");
  await session.until("key 3");
  session.child.kill("SIGUSR1");
  await session.until("size 132 50");
  session.type("q");
  expect((await session.done).code).toBe(0);
});

test.each([
  ["alone", ""],
  ["in a pipeline", "| (trap '' INT; cat)"],
])("Ctrl-C interrupts the command %s, and the run is closed", async (_, pipeline) => {
  const session = script(`trap : INT; ${LORICA} -- sh -c 'echo ready; exec sleep 30' ${pipeline}`);
  await session.until("ready");
  await sleep(200);
  session.type("\x03");
  await session.done;
  expect((await session.world.lorica(["log"])).stdout).toContain("exit 130");
});

test.each([
  ["a line of input", `${LORICA} -- sh -c 'echo ready; read line; echo got $line' | cat`],
  [
    "a password",
    `true | ${LORICA} -- sh -c 'exec < /dev/tty; stty -echo; echo ready; read line; echo got $line'`,
  ],
])("in a pipeline, the command can still ask for %s", async (_, command) => {
  const session = script(command);
  await session.until("ready");
  session.type("typed\r");
  expect((await session.done).stdout).toContain("got typed");
});

test.each([
  ["exits", "exit 0"],
  ["loses its warden", "echo ready; sleep 30"],
])("the terminal is as it was when a command that changed it %s", async (_, ending) => {
  // The launcher restores the mode a moment after its warden has died.
  const wait = 'for _ in $(seq 200); do test "$(stty -g)" = "$before" || sleep 0.1; done';
  const session = script(
    `before=$(stty -g); echo $before; sh -c 'echo $$ > pid; exec "$@"' - ${LORICA} -- sh -c 'stty raw -echo; ${ending}'; ${wait}; stty -g`,
  );
  if (ending !== "exit 0") {
    await session.until("ready");
    process.kill(Number(readFileSync(join(session.world.workspace, "pid"), "utf8")), "SIGKILL");
  }
  const [before, after] = (await session.done).stdout.match(/[\da-f]+(:[\da-f]+){10,}/g) ?? [];
  expect(before).toBeDefined();
  expect(after).toBe(before);
});

test.each(["tiocsti", "tiocsti-wide"])("no keystroke reaches the user's shell through %s", async (call) => {
  const session = script(
    `${LORICA} --allow-read ${PROBE} -- ${PROBE} ${call} 'injected\n'; echo over; read line; echo "shell read $line"`,
  );
  await session.until("over");
  session.type("typed\r");
  const { stdout } = await session.done;
  expect(stdout).toMatch(new RegExp(`^${constants.errno.EPERM}\r\nover`));
  expect(stdout).toContain("shell read typed");
});

test("with every stream redirected, the user's terminal cannot be opened", async () => {
  const session = script(
    `${LORICA} -- sh -c 'echo reached > /dev/tty' < /dev/null > /dev/null 2>&1; echo "code $?"`,
  );
  expect((await session.done).stdout).toBe("code 2\r\n");
});

test("Ctrl-Z stops the whole sandbox, and fg continues it", async () => {
  const session = onTerminal("bash", "--norc", "-i");
  const ticks = () => statSync(join(session.world.workspace, "ticks")).size;
  session.world.write(
    "job.sh",
    "setsid sh -c 'while :; do echo >> ticks; sleep 0.02; done' & echo ready; read line; echo got $line",
  );
  session.type(`${LORICA} -- sh job.sh\r`);
  await session.until("ready");
  await eventually(ticks);
  session.type("\x1a");
  await session.until(/Stopped[\s\S]*prompt> /);
  await sleep(200);
  const stoppedAt = ticks();
  await sleep(300);
  expect(ticks()).toBe(stoppedAt);
  session.type("fg\r");
  await eventually(() => expect(ticks()).toBeGreaterThan(stoppedAt));
  session.type("typed\r");
  await session.until(/got typed[\s\S]*prompt> /);
});

test("a command cannot stop the warden by stopping itself", async () => {
  const session = onTerminal("bash", "--norc", "-i");
  session.type(`${LORICA} -- sh -c 'kill -TSTP $$; kill -STOP 0; echo went $((1 + 1))'\r`);
  await session.until(/went 2\s+.*prompt> /s);
  expect(session.output()).not.toContain("Stopped");
});

test("a shell inside has job control", async () => {
  const session = onTerminal("node", CLI, "run", "bash", "--norc", "-i");
  await session.until("prompt> ");
  session.type("sh -c 'echo $((6 * 7)); exec sleep 30'\r");
  await session.until("42");
  session.type("\x1a");
  await session.until("Stopped");
  session.type("kill -9 %1; wait; exit 3\rexit 3\r");
  expect((await session.done).code).toBe(3);
});
