import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordWritable, wasWritable } from "../../../src/policy/constitution/store.js";
import { allowing, createProject, refusal } from "./support.js";

const NARROW = allowing("narrow.example");
const WIDE = allowing("wide.example");

function relink(target: string, path: string): void {
  rmSync(path, { recursive: true, force: true });
  symlinkSync(target, path);
}

test("a discovered file counts only while its content is the one last trusted", async () => {
  const { accept, load, write } = createProject();
  const path = write("lorica.yaml", WIDE);
  expect(await refusal(load())).toMatch(`${path} is new`);
  expect(await refusal(load())).toMatch(`lorica policy trust ${path}`);
  await accept(WIDE);
  expect((await accept(NARROW)).network.allow).toEqual([{ kind: "name", host: "narrow.example" }]);
  write("lorica.yaml", WIDE);
  expect(await refusal(load())).toMatch(`${path} has changed`);
});

test("a changed include is named, even outside the workspace", async () => {
  const { accept, load, write, root } = createProject();
  const team = write(join(root, "team.yaml"), NARROW);
  await accept(`include: [${team}]`);
  write(team, WIDE);
  expect(await refusal(load())).toMatch(`${team} has changed`);
});

test.each(["lorica.yaml", "part.yaml"])("%s cannot borrow another file's trust", async (name) => {
  const { accept, load, trust, write, root, workspace } = createProject();
  const other = write(join(root, "other/lorica.yaml"), WIDE);
  await trust(other);
  write("part.yaml", NARROW);
  await accept("include: [part.yaml]");
  write(name, WIDE);
  expect(await refusal(load())).toMatch(`${name} has changed`);
  relink(other, join(workspace, name));
  expect(await refusal(load())).toMatch(`now leads to ${other}`);
});

test("a named file cannot borrow trust through a linked folder", async () => {
  const { load, trust, write, root, workspace } = createProject();
  await trust(write(join(root, "other/p.yaml"), WIDE));
  await trust(write("ci/p.yaml", NARROW));
  relink(join(root, "other"), join(workspace, "ci"));
  expect(await refusal(load({ policy: "ci/p.yaml" }))).toMatch("has changed");
});

test("a nearer file cannot shadow the trusted one, nor a deleted one uncover it", async () => {
  const { accept, load, trust, write, workspace, home } = createProject();
  const cwd = join(workspace, "sub");
  await accept(WIDE);
  const nearer = write("sub/lorica.yaml", WIDE);
  expect(await refusal(load({}, cwd))).toMatch(`${nearer} is new`);
  await trust(write(nearer, NARROW));
  rmSync(nearer);
  expect(await refusal(load({}, cwd))).toMatch(`${nearer} was trusted, but is now missing`);
  (await import("../../../src/policy/constitution/trust.js")).forgetPolicy({ home, cwd });
  expect((await load({}, cwd)).sources[0]?.text).toBe(WIDE);
});

test("a dangling link is not taken for no file", async () => {
  const { load, workspace } = createProject();
  symlinkSync("nowhere", join(workspace, "lorica.yaml"));
  expect(await refusal(load())).toMatch("no such file");
});

test("moving the repository's edge does not shake off the trusted file", async () => {
  const { accept, load, workspace } = createProject();
  const cwd = join(workspace, "sub");
  await accept("files: { deny: [sub/.env] }");
  mkdirSync(join(cwd, ".git"), { recursive: true });
  expect(await refusal(load({}, cwd))).toMatch("is above this workspace");
  rmSync(join(cwd, ".git"), { recursive: true });
  renameSync(join(workspace, ".git"), join(workspace, "moved"));
  expect(await refusal(load({}, cwd))).toMatch("is above this workspace");
});

test("a file in a plain folder above the repository has no say", async () => {
  const { load, trust, write, userHome } = createProject();
  await trust(write(join(userHome, "lorica.yaml"), WIDE));
  expect((await load()).sources).toEqual([]);
});

test("a named file needs trust exactly when an agent could have written it", async () => {
  const { load, trust, write, root, workspace, home } = createProject();
  const folder = join(root, "policies");
  const policy = write(join(folder, "p.yaml"), WIDE);
  expect((await load({ policy })).network.allow).toHaveLength(1);

  symlinkSync(folder, join(root, "alias"));
  write(join(root, "clone/.git/HEAD"), "");
  symlinkSync(policy, join(workspace, "link.yaml"));
  symlinkSync(join(workspace, "link.yaml"), join(root, "through.yaml"));
  const attempts = [
    { policy: write("inside.yaml", WIDE) },
    { policy: "link.yaml" },
    { policy: write(join(root, "clone/p.yaml"), WIDE) },
    { policy: join(root, "through.yaml") },
    { policy, allowWrite: [join(root, "alias")] },
    { policy: write(join(folder, "self.yaml"), "files: { write: [.] }") },
    { policy: write(join(folder, "outer.yaml"), `include: [${workspace}/inside.yaml]`) },
  ];
  for (const flags of attempts) {
    expect(await refusal(load(flags))).toMatch("not yet trusted");
  }

  recordWritable(home, [folder]);
  expect(await refusal(load({ policy }))).toMatch("not yet trusted");
  await trust(policy);
  expect((await load({ policy })).network.allow).toHaveLength(1);
});

test("an untrusted file's includes stay unread, and a review does not quote them", async () => {
  const { load, trust, write, root } = createProject();
  const path = write("lorica.yaml", `include: [${root}/private]`);
  for (const content of ["hunter2: x", "a: !hunter2 x", "hunter2", "files: *hunter2", "a: |hunter2"]) {
    write(join(root, "private"), content);
    expect(await refusal(load())).not.toMatch("private");
    expect(await refusal(load({ policy: path }))).not.toMatch("private");
    const message = await refusal(trust());
    expect(message).toMatch("private:1: ");
    expect(message).not.toMatch("hunter2");
  }
});

test("trust goes to the bytes that were reviewed", async () => {
  const { load, write, home, workspace } = createProject();
  write("lorica.yaml", NARROW);
  const review = await (await import("../../../src/policy/constitution/trust.js")).reviewPolicy({
    home,
    cwd: workspace,
  });
  write("lorica.yaml", WIDE);
  review.trust();
  expect(await refusal(load())).toMatch("has changed");
});

test.each([
  ["{", "is damaged"],
  ["null", "is damaged"],
  ['{"version":2,"files":[]}', "from a later Lorica"],
])("the trust record %j refuses until renewed", async (content, cause) => {
  const { accept, load, write, home } = createProject();
  await accept(NARROW);
  const folder = join(home, "policy/trusted");
  for (const name of readdirSync(folder)) write(join(folder, name), content);
  expect(await refusal(load())).toMatch(cause);
  expect((await accept(NARROW)).sources).toHaveLength(1);
});

test("concurrent writers lose no trust", async () => {
  const { load, lorica, write } = createProject();
  const files = ["a", "b", "c", "d"].map((name) => write(`${name}.yaml`, NARROW));
  await Promise.all([...files, ...files].map((file) => lorica(["policy", "trust", file])));
  for (const policy of files) expect((await load({ policy })).sources).toHaveLength(1);
});

test("a folder that was writable covers what is under it, and no more", () => {
  const { home } = createProject();
  expect(wasWritable(home, "/a/b")).toBe(false);
  recordWritable(home, ["/a/b"]);
  expect(["/a/b", "/a/b/c/d", "/a", "/a/bc"].filter((path) => wasWritable(home, path))).toEqual([
    "/a/b",
    "/a/b/c/d",
  ]);
});
