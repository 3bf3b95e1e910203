import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../../support/confined.js";
import { onSmallDisks, read, SNAPSHOT, STATE } from "./support.js";

const FILES = "mkdir docs; for name in docs/a log victim; do head -c 200000 /dev/urandom > $name; done";
const FILLERS = [
  ["as many files as it can hold", "rm -r docs; mkdir many; n=0; while touch many/$n; do n=$((n + 1)); done"],
  ["a new file", "rm -r docs; echo changed > victim; cat /dev/zero > big"],
  ["a file that was there", "rm -r docs; cat /dev/urandom >> log"],
  [
    "small files, and goes on",
    "echo changed > victim; cat /dev/zero > big; for n in $(seq 20); do : > empty$n; sleep 0.1; done",
  ],
];

test.each(
  FILLERS.flatMap(([name, script]) => [
    ["Lorica's", name, script],
    ["the project's", name, script],
  ]),
)("undo works after a run has filled %s disk with %s", async (whose, _, script) => {
  const world = createConfinedWorld();
  const disk = join(world.root, "user");
  if (whose === "Lorica's") world.env.LORICA_HOME = join(disk, "state");
  const { stdout, stderr } = await onSmallDisks(
    world,
    { [disk]: "16m,nr_inodes=250" },
    `${FILES}; before=$(${STATE}); lorica run --snapshot -- sh -c '${script}'; cp /dev/zero ../last-blocks
      lorica diff --stat >&2; echo diff $?; lorica undo >&2; echo undo $?; test "$before" = "$(${STATE})"; echo same $?
      lorica run -- true; lorica verify >&2; echo verify $?`,
  );
  expect(stdout, stderr).toBe("diff 0\nundo 0\nsame 0\nverify 0\n");
});

test("a first snapshot that does not fit leaves nothing behind, and the command does not start", async () => {
  const world = createConfinedWorld();
  await world.outside("for n in $(seq 30); do head -c 500000 /dev/urandom > file$n; done");
  const { stdout, stderr } = await onSmallDisks(
    world,
    { [world.home]: "12m" },
    `lorica run --snapshot -- touch started; echo $?; ls started; find ${world.home}/agents/*/snapshots -type f -size +1`,
  );
  expect([stdout, stderr]).toEqual(["125\n", expect.stringContaining("the disk is full")]);
});

test("an ignored folder that does not fit on the disk is left out", async () => {
  const world = createConfinedWorld();
  await world.outside(
    "echo build > .gitignore; mkdir build; head -c 15000000 /dev/urandom > build/big; echo one > file",
  );
  const { stdout, stderr } = await onSmallDisks(
    world,
    { [world.home]: "12m" },
    "lorica run --snapshot -- rm file; lorica undo",
  );
  expect([stdout, stderr]).toEqual([
    expect.stringContaining("restored file"),
    expect.stringContaining("undo will not cover build:"),
  ]);
});

test("a sparse file keeps its holes in the snapshot and after undo", async () => {
  const world = createConfinedWorld();
  const poke = (text: string, at: number) =>
    `printf ${text} | dd of=image bs=1 seek=${at} conv=notrunc status=none`;
  await world.outside(`truncate -s 128M image; ${poke("first", 70_000_001)}`);
  const before = await world.outside("cksum image");
  await world.sh(poke("again", 4095), SNAPSHOT);
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside("cksum image")).toBe(before);
  const kibibytes = await world.outside(`du -sk image ${world.home}/agents/*/snapshots/objects | cut -f1`);
  for (const used of kibibytes.trim().split("\n")) expect(Number(used)).toBeLessThan(200);
});

/** A sparse file of this size is over the limit, and takes no room. */
const HUGE = "truncate -s 100G";

test("--unattended starts beside huge ignored paths, and every command says what is not covered", async () => {
  const world = createConfinedWorld();
  world.write(".gitignore", "target/\n*.img\nlocal/\n");
  for (const path of ["target/debug/data", "target/keep", "local/notes"]) world.write(path, "one\n");
  await world.repository();
  await world.outside(`git add -f target/keep; git commit -qm keep; ${HUGE} target/debug/huge disk.img`);
  const unattended = { flags: ["--unattended"] };

  const started = await world.sh(
    "for file in tracked.txt target/keep local/notes; do echo two > $file; done",
    unattended,
  );
  expect(started.code).toBe(0);
  expect(started.stderr).toMatch(/undo will not cover (?:disk.img, target\/debug|target\/debug, disk.img):/);
  expect((await world.lorica(["diff"])).stderr).not.toContain("leaves out");
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside("cat tracked.txt target/keep local/notes")).toBe("one\n".repeat(3));

  await world.sh("echo two > target/debug/data", unattended);
  const { stderr } = await world.lorica(["diff"]);
  expect(stderr).toContain("also changed in target/debug, which the snapshot leaves out");
  expect(stderr).not.toContain("the last run changed nothing");
  expect(await world.lorica(["undo", "target/debug/data"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("left     target/debug (it changed during the run"),
  });

  await world.sh("mv target/debug moved; echo new > new.txt", unattended);
  expect((await world.lorica(["undo"])).stdout).toMatch(/removed +new.txt\n.*may be the only copy/s);
  expect(read(world, "moved/data")).toBe("two\n");
});

test("a huge file that git does not ignore is refused with advice that works", async () => {
  const world = createConfinedWorld();
  await world.outside(`${HUGE} huge`);
  expect(await world.sh("true", { flags: ["--unattended"] })).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("--no-snapshot"),
  });
  for (const advice of [["--no-snapshot"], ["--deny-path", "huge"]])
    expect((await world.sh("true", { flags: ["--unattended", ...advice] })).code).toBe(0);
});
