// The real gdb, strace and sanitizers, each run outside and inside the sandbox.
import { describe, expect, test } from "vitest";
import { watch } from "../support/confined.js";
import { createWardedWorld, type WardedWorld, WITHOUT_CGROUPS } from "../support/warded.js";
import { CLI } from "../support/world.js";

const SOURCES = {
  "empty.c": "int main(void) { return 0; }",
  "leak.c":
    "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) *(volatile char *)malloc(7) = 0; }",
  "race.c": `#include <pthread.h>
    #include <unistd.h>
    int shared;
    void *add(void *unused) { shared++; usleep(100000); return unused; }
    int main(void) { pthread_t a, b; pthread_create(&a, 0, add, 0); pthread_create(&b, 0, add, 0); pthread_join(a, 0); pthread_join(b, 0); }`,
  "sum.c": `#include <stdio.h>
    int offset = 1;
    int add(int value) { return value + offset; }
    int main(void) { printf("sum %d\\n", add(1)); }`,
  "wait.c": `#include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/prctl.h>
    #include <unistd.h>
    void *idle(void *unused) { sigset_t all; sigfillset(&all); pthread_sigmask(SIG_SETMASK, &all, 0); for (;;) pause(); }
    int main(void) {
      pthread_t thread;
      prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
      pthread_create(&thread, 0, idle, 0);
      dprintf(1, "waiting\\n");
      while (access("go", F_OK) < 0) usleep(1000);
      dprintf(1, "went on\\n");
      return system("true");
    }`,
};

function createProject(): WardedWorld {
  const world = createWardedWorld();
  for (const [name, text] of Object.entries(SOURCES)) world.write(name, text);
  return world;
}

const withoutProcessIds = (text: string): string => text.replace(/(?<=process |pid |==)\s*\d+/g, "N");
const WAITING = "cc -g -pthread wait.c -o wait; ./wait > log & until [ -s log ]; do sleep 0.05; done";

test.each([
  ["AddressSanitizer", "cc -fsanitize=address empty.c && ./a.out; echo $?", /^0\n$/],
  [
    "LeakSanitizer",
    "cc -fsanitize=address leak.c && ./a.out 2>&1 | grep -o 'detected memory leaks'",
    /leaks/,
  ],
  [
    "ThreadSanitizer",
    "cc -fsanitize=thread race.c && setarch -R ./a.out 2>&1 | grep -om1 'data race'",
    /race/,
  ],
  [
    "gdb, with a breakpoint and a changed variable",
    "cc -g sum.c && gdb -q -batch -ex 'break add' -ex run -ex 'set var offset = 5' -ex continue ./a.out 2>&1",
    /Breakpoint 1, add \(value=1\)[\s\S]*sum 6/,
  ],
  [
    "gdb -p",
    `${WAITING}; gdb -q -batch -p $! -ex bt 2>&1 | grep -o 'in main ()'; touch go; wait; rm go log`,
    /main/,
  ],
  [
    "strace -f",
    "strace -fqq -e trace=mkdir,mkdirat -e signal=none sh -c 'mkdir made; rmdir made' 2>&1",
    /"made", 0777\) += 0/,
  ],
  [
    "strace -p",
    `${WAITING}; strace -qq -o trace -p $! & until [ -s trace ]; do sleep 0.05; done; touch go; wait; grep -o '"went on.*' trace; rm go log trace`,
    /went on/,
  ],
])("%s works as it does outside", async (_, script, expected) => {
  const world = createProject();
  const outside = await world.outside(script);
  expect(outside).toMatch(expected);
  const inside = await world.sh(script);
  expect([inside.code, withoutProcessIds(inside.stdout)]).toEqual([0, withoutProcessIds(outside)]);
  expect(await world.events("--refusals")).toEqual([]);
  expect((await world.status()).level).toBe(0);
});

describe.each([
  ["as this machine allows", []],
  ["without a cgroup", WITHOUT_CGROUPS],
])("a freeze, %s,", (_, wrapper) => {
  test.each([
    ["gdb", ["gdb", "-q", "-batch", "-return-child-result", "-ex", "run", "./wait"]],
    ["strace", ["strace", "-f", "-o", "trace", "./wait"]],
  ])("holds a program under %s, which then finishes", async (_tool, command) => {
    const world = createProject();
    await world.outside("cc -g -pthread wait.c -o wait");
    const [program, ...args] = [...wrapper, process.execPath, CLI, "run", "--", ...command];
    const run = watch(world.start(program, args));
    await run.until("waiting");
    // Long enough for the warden's patrol to look at the traced processes.
    await world.outside("sleep 1.2");
    expect((await world.status()).level).toBe(0);
    await world.operate("contain", "freeze");
    await world.outside("touch go; sleep 0.5");
    expect(run.output()).not.toContain("went on");
    await world.operate("release");
    expect(await run.done).toMatchObject({ code: 0, stdout: expect.stringContaining("went on") });
    expect(run.output()).not.toContain("received signal");
  });
});
