import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { agentFolder } from "../../../src/base/home.js";
import { Draft } from "../../../src/sandbox/draft/draft.js";
import { beginLanding } from "../../../src/sandbox/draft/landings.js";
import { planApply } from "../../../src/sandbox/draft/plan.js";
import { MaskStore } from "../../../src/sandbox/masks/store.js";
import { PathSelection } from "../../../src/sandbox/workspace/selection.js";
import { LocalBackend } from "../../../src/ui/console/local/backend.js";
import { countTicked, listTicked, type Ticks, withTick } from "../../../src/ui/web/console/ticks.js";
import { withReview } from "../../../src/warden/drafts/review.js";
import { createConfinedWorld } from "../../support/confined.js";
import { read } from "../otel/support.js";
import { openConsole } from "./support.js";

const NONE = { changed: [], ignored: [], protected: [] };
const names = ({ first }) => first.map(({ name }) => name);

/** Runs `script` on a draft of a small repository. `before` prepares the project. */
async function createDraft(
  script: string,
  { before = "true", flags = (_root: string): string[] => [] } = {},
) {
  const world = createConfinedWorld();
  Object.assign(world.env, { LORICA_AGENT: "a" });
  await world.outside(`echo out/ > .gitignore; ${before}`);
  await world.repository();
  const result = await world.sh(script, { flags: ["--draft", ...flags(world.root)] });
  expect(result, result.stderr).toMatchObject({ code: 0 });
  const api = await openConsole(world);
  const [{ id }] = (await api.get("/overview")).agents[0].drafts;
  const path = `/agents/a/drafts/${id}`;
  return {
    ...api,
    world,
    id,
    path,
    has: (name: string) => existsSync(join(world.workspace, name)),
    apply: ({ files: { fingerprint } }, choice = {}) =>
      api.post(`${path}/apply`, { fingerprint, dryRun: false, ...choice }),
  };
}

test("only the picked files land, whatever their names lead to, and a protected file is never in a range", async () => {
  const { world, get, path, has, apply } = await createDraft(
    `rm notes; mkdir notes out; echo x > notes/settings.json; echo '{}' > .claude/settings.json
     echo 1 > "$(printf 'a\\376')"; echo 2 > "$(printf 'a\\377')"; echo 3 > out/built; echo 4 > out/lorica.yaml`,
    { before: "mkdir .claude; touch .claude/keep; ln -s .claude notes" },
  );
  const draft = await get(path);
  const { fingerprint, groups } = draft.files;
  expect(names(groups.changed)).toEqual(["a\udcfe", "a\udcff", "notes", "notes/settings.json"]);
  expect(names(groups.protected)).toEqual([".claude/settings.json", "out/lorica.yaml"]);
  expect(names(groups.ignored)).toEqual(["out/built"]);
  expect(await get(`${path}/patch?fingerprint=${fingerprint}&group=ignored&position=0`)).toContain("+3");

  for (const picked of [NONE, { ...NONE, protected: [[0, 1]] }, { ...NONE, changed: [[0, 4]] }])
    await expect(apply(draft, { picked })).rejects.toMatchObject({ status: 400 });
  await expect(apply(draft, { pick: NONE })).rejects.toMatchObject({ code: "REQUEST_INVALID" });

  // In the project, `notes/settings.json` leads to the protected file.
  await apply(draft, {
    picked: {
      ...NONE,
      changed: [
        [1, 1],
        [3, 3],
      ],
    },
  });
  expect(await world.outside("cat a*")).toBe("2\n");
  expect([".claude/settings.json", "out"].filter(has)).toEqual([]);
  expect((await world.records()).slice(-2).map(({ trigger }) => trigger.request)).toEqual([
    "apply",
    "applied",
  ]);

  await apply(await get(path), { ignored: true });
  expect([".claude/settings.json", "out/lorica.yaml", "out/built"].filter(has)).toEqual(["out/built"]);
});

test("nothing is applied, shown or discarded once the draft differs from what was loaded", async () => {
  const { world, get, post, send, authorization, id, path, has, apply } = await createDraft("echo 1 > made");
  const changed = { code: "DRAFT_CHANGED" };
  const first = await get(path);
  const discard = (headers: object) =>
    send(`/api${path}/discard`, headers, JSON.stringify({ stamp: first.stamp }));
  expect((await discard({ authorization })).status).toBe(403);
  await expect(get("/agents/a/drafts/last")).rejects.toMatchObject({ code: "REQUEST_INVALID" });

  await world.sh("echo 2 > made", { flags: ["--continue-draft", id] });
  await expect(apply(first)).rejects.toMatchObject(changed);
  await expect(
    get(`${path}/patch?fingerprint=${first.files.fingerprint}&group=changed&position=0`),
  ).rejects.toMatchObject(changed);
  await expect(post(`${path}/discard`, { stamp: first.stamp })).rejects.toMatchObject(changed);

  // An edit in the draft's own folder leaves no trace in its state.
  const second = await get(path);
  world.write(join(world.home, "agents/a/drafts", id, "files/0/made"), "3\n");
  await expect(apply(second)).rejects.toMatchObject(changed);
  expect(has("made")).toBe(false);

  await apply(await get(path));
  expect(readFileSync(join(world.workspace, "made"), "utf8")).toBe("3\n");
  await expect(post(`${path}/undo`, { stamp: second.stamp, dryRun: false })).rejects.toMatchObject(changed);

  renameSync(world.workspace, `${world.workspace}-moved`);
  const orphan = await get(path);
  expect(orphan).toMatchObject({ files: null, problem: expect.stringContaining("which is gone") });
  expect(await post(`${path}/discard`, { stamp: orphan.stamp })).toEqual({ draft: id, wasApplied: true });
});

test("files of a large ignored folder are shown and applied like any other", async () => {
  const { world, get, path, has, apply } = await createDraft(
    "echo new > out/1; rm out/2; echo 3 > out/added",
    {
      before: "mkdir out; (cd out; seq 3000 | xargs touch)",
    },
  );
  const draft = await get(path);
  expect(names(draft.files.groups.ignored)).toEqual(["out/1", "out/2", "out/added"]);
  expect(
    await get(`${path}/patch?fingerprint=${draft.files.fingerprint}&group=ignored&position=0`),
  ).toContain("+new");
  await apply(draft, { picked: { ...NONE, ignored: [[0, 1]] } });
  expect([await world.outside("cat out/1"), has("out/2"), has("out/added")]).toEqual(["new\n", false, false]);
});

test("a new repository is one entry that brings its history, and no hook", async () => {
  const { world, get, path, has, apply } = await createDraft(
    "git init -q lib; cd lib; echo 1 > a; git add a; git commit -qm inner; echo true > .git/hooks/pre-push",
  );
  const draft = await get(path);
  expect(names(draft.files.groups.changed)).toEqual(["lib/.git/", "lib/a"]);
  await apply(draft, { picked: { ...NONE, changed: [[0, 1]] } });
  expect(await world.outside("git -C lib log --format=%s")).toBe("inner\n");
  expect(has("lib/.git/hooks/pre-push")).toBe(false);
});

test("a draft is not listed while a run has it, is measured if that is killed, and a cut-short apply is finished", async () => {
  const { world, get, id, path, has, apply } = await createDraft("echo 1 > made");
  const run = world.begin(["sh", "-c", "echo ready; cat"], { flags: ["--continue-draft", id] });
  await run.until("ready\n");
  expect(await get(path)).toMatchObject({ state: "running", files: null });
  run.child.kill("SIGKILL");
  await run.done;
  expect((await get("/overview")).agents[0].drafts).toMatchObject([{ state: "waiting", bytes: null }]);
  expect((await get("/agents/a/drafts"))[0].bytes).toBeGreaterThan(0);

  const draft = Draft.find(agentFolder(world.home, "a"), id);
  const options = { selection: new PathSelection(), masker: () => new MaskStore(world.home, "a").masker };
  await withReview(world.home, draft, (review) => beginLanding(draft, planApply(review, options)));
  const interrupted = await get(path);
  expect([interrupted.state, has("made")]).toEqual(["interrupted", false]);
  await apply(interrupted);
  expect([(await get(path)).state, has("made")]).toEqual(["finished", true]);
});

test("an apply that is under way when the console ends still finishes", async () => {
  const { world, get, id, path, has } = await createDraft("echo 1 > made");
  const { fingerprint } = (await get(path)).files;
  const backend = new LocalBackend(world.home);
  await backend.drafts.call(backend.agent("a"), "list", {});
  const applied = backend.drafts.call(backend.agent("a"), "apply", { id, fingerprint });
  await backend.close();
  expect(has("made")).toBe(true);
  expect(await applied).toMatchObject({ counts: { added: 1 } });
});

test("every view of a run tells its changes to the draft from those to real files", async () => {
  const { world, get, post, id, has } = await createDraft(
    "echo 1 > made; git add made; git commit -qm second; echo 2 > ../../outside/real",
    {
      before: "mkdir ../../outside",
      flags: (root) => ["--snapshot", "--allow-write", join(root, "outside")],
    },
  );
  const [made, real] = [join(world.workspace, "made"), join(world.root, "outside/real")];
  const output = async (...args: string[]) => (await world.lorica(args)).stdout;
  const [log, csv, ocsf, otel] = await Promise.all([
    output("log"),
    output("log", "--format", "csv"),
    output("log", "--format", "ocsf"),
    output("otel"),
  ]);
  expect(log).toContain(`on draft ${id.slice(0, 8)}, a copy`);
  expect(log).toMatch(/drafted +added made\n/);
  expect(log).toContain(`result   added ${real}\n`);
  expect(log).toContain("committed in the draft: ");

  const lastCells = (target: string) =>
    new Set(csv.split("\r\n").flatMap((row) => (row.includes(`,"${target}",`) ? row.split(",").at(-1) : [])));
  expect(csv).toMatch(/^sequence,.*,draft\r\n/);
  expect([lastCells(made), lastCells(real)]).toEqual([new Set([`"${id}"`]), new Set(['""'])]);
  const events = ocsf
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const change = (path: string) => events.findLast(({ file }) => file?.path === path);
  expect(change(made)).toMatchObject({
    message: `in draft ${id.slice(0, 8)}: added ${made}`,
    unmapped: { draft: id },
  });
  expect(change(real).unmapped).not.toHaveProperty("draft");
  expect(read(otel).spans).toContainEqual(
    expect.objectContaining({ name: "invoke_agent a", "lorica.draft": id }),
  );

  const rows = (await get("/agents/a/rows")).map(({ verb, text }) => `${verb} ${text}`).join("\n");
  expect(rows).toMatch(/^started on draft \w{8}: sh .*^changed \d+ files, some of them in the draft/ms);
  const { files, drafted } = await get(`/agents/a/runs/${id}/changes`);
  expect(files).toMatchObject([{ name: real }]);
  expect(drafted).toMatchObject({
    id,
    files: [{ name: "made" }, { name: expect.stringContaining("under .git") }],
  });
  expect(await post(`/agents/a/runs/${id}/undo`, { dryRun: false })).toEqual({
    restored: [],
    removed: [real],
    left: [],
  });
  expect(has("made")).toBe(false);
});

test("ticks behave as a set, in the fewest ranges", () => {
  const steps = fc.array(fc.tuple(fc.nat(12), fc.boolean()), { maxLength: 40 });
  fc.assert(
    fc.property(steps, (clicks) => {
      const ticks = clicks.reduce<Ticks>((before, [position, isOn]) => withTick(before, position, isOn), []);
      const expected = [...new Map(clicks)]
        .flatMap(([position, isOn]) => (isOn ? position : []))
        .sort((a, b) => a - b);
      expect([listTicked(ticks), countTicked(ticks)]).toEqual([expected, expected.length]);
      expect(ticks).toHaveLength(expected.filter((position) => !expected.includes(position - 1)).length);
    }),
    { seed: 1 },
  );
});

test("a ticked folder brings nothing that is in it", async () => {
  const { get, path, has, apply } = await createDraft(
    "mkdir .claude; touch .claude/x .git/hooks/pre-commit good unticked; chmod 775 . .git .git/hooks",
  );
  const draft = await get(path);
  const listed = names(draft.files.groups.changed);
  expect(listed.at(-1)).toBe("unticked");
  await apply(draft, { picked: { ...NONE, changed: [[0, listed.length - 2]] } });
  expect(["good", "unticked", ".claude/x", ".git/hooks/pre-commit"].filter(has)).toEqual(["good"]);
});
