import { join } from "node:path";
import { expect, test } from "vitest";
import { type ConfinedWorld, createConfinedWorld, PTY } from "../../support/confined.js";
import { CLI } from "../../support/world.js";
import { read, SNAPSHOT, STATE } from "./support.js";

/** For each file, what `printf` writes to it before the run and in the run. */
const CONTENTS = {
  "form-feed": ["one\\n\\f\\ntwo\\n", "one\\n\\f\\nthree\\f\\n"],
  bom: ["\\357\\273\\277one\\n", "\\357\\273\\277two\\n"],
  "gains-bom": ["one\\n", "\\357\\273\\277one\\n"],
  crlf: ["one\\r\\ntwo\\r\\n", "one\\r\\nthree\\r\\n"],
  "to-crlf": ["one\\ntwo\\n", "one\\r\\ntwo\\r\\n"],
  "lone-cr": ["one\\rtwo\\r", "one\\rthree\\r"],
  "no-newline": ["one\\ntwo", "one\\nthree"],
  "gains-newline": ["one", "one\\n"],
  emptied: ["one\\n", ""],
  filled: ["", "one\\n"],
  escape: ["\\033[1mone\\n", "\\033[2Jtwo\\n"],
  reordered: ["one\\n", "\\342\\200\\256one\\342\\200\\250\\n"],
  latin: ["caf\\351\\n", "th\\351\\n"],
  binary: ["\\0\\1\\2", "\\0\\3"],
  "like-a-patch": ["-- a/x\\n++ b/x\\n", "diff --git a/x b/x\\n@@ -1 +1 @@\\n\\033\\n"],
};
const NAMES = [
  "a b",
  " edge ",
  "tab\\there",
  "new\\nline",
  'quo"te',
  "back\\\\slash",
  "é",
  "odd\\377",
  "x b/y",
  "\\033",
];

function writeAll(side: 0 | 1): string {
  const contents = Object.entries(CONTENTS).map(([name, sides]) => `printf -- '${sides[side]}' > ${name}`);
  const names = NAMES.map(
    (name) =>
      `name=$(printf '${name}'); echo ${side} > "$name"; : > "$name.${side}"; rm -f "$name.${1 - side}"`,
  );
  return ["mkdir -p 'x b'", ...contents, ...names].join("\n");
}

/** Applies the patch backwards and forwards, and expects the state before and after the run. */
async function expectRoundTrip(world: ConfinedWorld, script: string, cwd = world.workspace): Promise<string> {
  const state = () => world.outside(STATE.replace("./.git/objects", "./.git"));
  const before = await state();
  expect(await world.run(["sh", "-ec", script], { ...SNAPSHOT, cwd })).toMatchObject({ code: 0 });
  const after = await state();
  const { stdout: patch, stderr } = await world.lorica(["diff"], { cwd });
  expect(stderr).not.toContain("will skip");
  await world.outside("git apply -R", { input: patch, cwd });
  expect(await state()).toBe(before);
  await world.outside("git apply", { input: patch, cwd });
  expect(await state()).toBe(after);
  return patch;
}

test.each([
  ["no repository", "true"],
  ["a SHA-256 repository", "git init -q --object-format=sha256"],
])("git applies the patch both ways in %s, whatever the files hold and are called", async (_, init) => {
  const world = createConfinedWorld();
  await world.outside(`${init}; ${writeAll(0)}
    for name in mode both gone to-link to-folder; do echo one > $name; done; mkdir to-file; echo one > to-file/inner
    for name in link gone-link from-link; do ln -s mode $name; done; head -c 100000 /dev/urandom > random`);
  const patch = await expectRoundTrip(
    world,
    `${writeAll(1)}
    chmod +x mode both; echo two >> both; rm -r gone gone-link to-link from-link to-folder to-file; echo new > script
    chmod +x script; ln -sf both link; ln -s both new-link; ln -s both to-link; echo two > from-link; echo two > to-file
    mkdir to-folder; echo two > to-folder/inner; echo more >> random`,
  );
  expect(patch).toContain("-two\n+three\f\n");
  expect(patch).toContain("  +\\u001b[2Jtwo\n");
  for (const unsafe of ["\x1b", "\u202e", "\rt"]) expect(patch).not.toContain(unsafe);
});

test("the patch of a run in a repository's subfolder applies there", async () => {
  const world = createConfinedWorld();
  world.write("apps/web/page", "one\n");
  await world.repository();
  await expectRoundTrip(world, "echo two > page", join(world.workspace, "apps/web"));
});

test("a file outside the project is shown and named, and the rest still applies", async () => {
  const world = createConfinedWorld();
  const outside = world.write(join(world.root, "data/file"), "one\n");
  world.write("file", "one\n");
  await world.sh(`echo two | tee file ${outside}`, { flags: ["--snapshot", "--allow-write", outside] });
  const { stdout, stderr } = await world.lorica(["diff"]);
  expect(stdout).toContain("  -one\n  +two\n");
  expect(stderr).toContain(`will skip ${outside}`);
  await world.outside("git apply -R", { input: stdout });
  expect(read(world, "file")).toBe("one\n");
});

test("a terminal gets escapes, and no encoded files", async () => {
  const world = createConfinedWorld();
  await world.sh("printf '\\033]0;title\\f\\n' > text; printf '\\0' > binary", SNAPSHOT);
  const { stdout } = await world.exec(PTY, [process.execPath, CLI, "diff"]);
  expect(stdout).toContain("+\\u001b]0;title\\u000c");
  expect(stdout).not.toContain("GIT binary patch");
});
