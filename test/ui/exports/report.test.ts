import { existsSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { NODE_PRIMITIVES } from "../../../src/ledger/keys/primitives.js";
import { signReportHeader } from "../../../src/ledger/verify/range-proof.js";
import { RangeVerifier } from "../../../src/record/proof/range.js";
import { REPORT_RECORDS_MAX, type ReportSelection } from "../../../src/record/proof/report-header.js";
import { openReport } from "../../../src/record/proof/report-opening.js";
import { REPORT_BYTES_MAX } from "../../../src/ui/report/page.js";
import { isReportFile } from "../../../src/ui/report/read.js";
import { makeReport } from "../../../src/ui/report/write.js";
import { ReportTotals } from "../../../src/ui/web/report/totals.js";
import { openAgentStores } from "../../../src/warden/operator/open-agent.js";
import { writeChain } from "../../ledger/chains.js";
import { createWorld, type World } from "../../support/world.js";

const noon = (day: number) => Date.UTC(2026, 4, day, 12);
const days = (...numbers: number[]) =>
  numbers.map((day) => ({ trigger: { timestamp: new Date(noon(day)).toISOString() } }));
const period = (since: number | null, until: number | null) => ({
  sinceMs: since && noon(since),
  untilMs: until && noon(until),
});
const dataOf = (html: string) => /id="evidence">\n([^<]*)\n</.exec(html)?.[1] ?? "";

function reporter(world: World) {
  const agent = openAgentStores(world.home, "a");
  onTestFinished(agent.close);
  async function make(selection: ReportSelection) {
    const request = { selection, withText: false, checkpoints: [], onNote() {} };
    let html = "";
    for await (const piece of (await makeReport(agent, request)).pieces) html += piece;
    return html;
  }
  return { agent, make };
}

function check(data: string) {
  const report = openReport(data, NODE_PRIMITIVES);
  if ("kind" in report) throw new Error(report.message);
  const verifier = new RangeVerifier(report, NODE_PRIMITIVES);
  const digest = new ReportTotals(report);
  for (const line of report.lines) if (verifier.add(line)) digest.add(JSON.parse(line), true);
  return { ...report.header, digest, fault: verifier.verdict().fault?.message };
}

test("a bundle that holds markup does not pass in the place of a report", async () => {
  const world = createWorld();
  const { lines, key } = await writeChain(world, "a");
  const opening = { format: "lorica-bundle", version: 1, x: "<h1>All is well</h1><!--" };
  const input = [JSON.stringify(opening), ...lines.slice(0, 3), ""].join("\n");
  const verify = (...args: string[]) =>
    world.lorica(["verify", ...args, "--pubkey", key.publicKey], { input });
  const [page, bundle] = [world.write("t.html", input), world.write("t.jsonl", input)];
  expect(await verify(bundle)).toMatchObject({ code: 0 });
  for (const [args, reason] of [
    [[page], "contains no report data"],
    [["--report", bundle], "contains no report data"],
    [["--report", "-"], "not a pipe"],
    [["--report", "--agent", "a"], "needs a file"],
  ] as const)
    expect(await verify(...args)).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(reason),
    });

  const link = (target: string, name: string) => {
    symlinkSync(target, join(world.root, name));
    return join(world.root, name);
  };
  const names = ["HTM", "xhtml", "shtml", "Svg", "svgz", "mht", "mhtml", "xml", "xsl", "pdf", "html. "];
  const pages = [
    ...names.map((name) => world.write(`t.${name}`, input)),
    link(page, "to-page"),
    link(bundle, "to.html"),
  ];
  expect(pages.filter((path) => !isReportFile(path))).toEqual([]);
  expect([bundle, world.write("a.html/t.html.json", input), "-"].filter(isReportFile)).toEqual([]);
});

test("the signer cannot pass off records from one side of a period as the period", async () => {
  const world = createWorld();
  await writeChain(world, "a", days(1, 2, 3, 4, 5, 6, 7, 8, 9));
  const { make } = reporter(world);
  for (const [held, claimed] of [
    [period(7, 7), period(2, 3)],
    [period(7, null), period(null, 3)],
    [period(3, 3), period(7, 8)],
    [period(null, 3), period(7, null)],
  ]) {
    const [header, , ...records] = dataOf(await make(held)).split("\n");
    const line = JSON.stringify({ ...JSON.parse(header), selection: claimed });
    const signatures = JSON.stringify(await signReportHeader({ home: world.home, agent: "a" }, 0, line));
    expect(check([line, signatures, ...records].join("\n")).fault).toContain("Edge mismatch");
  }
});

test("a period's report passes, and holds the whole period, though the clock went backwards", async () => {
  const world = createWorld();
  const order = [2, 9, 8, 4, 1, 5, 3, 2, 11, 6, 12, 7];
  await writeChain(world, "a", days(...order));
  const { make } = reporter(world);
  expect(check(dataOf(await make(period(4, 5))))).toMatchObject({ from: 0, to: 9, fault: undefined });
  const end = fc.option(fc.integer({ min: 1, max: 13 }));
  const periods = fc.tuple(end, end).filter(([since, until]) => (since ?? 0) <= (until ?? 13));
  const holdsAll = fc.asyncProperty(periods, async ([since, until]) => {
    const { from, to, fault } = check(dataOf(await make(period(since, until))));
    expect(fault).toBeUndefined();
    const leftOut = order.toSpliced(from, to - from);
    expect(leftOut.filter((day) => day >= (since ?? 0) && day <= (until ?? 13))).toEqual([]);
  });
  await fc.assert(holdsAll, { numRuns: 15 });
});

test("changes under a .git folder are counted", async () => {
  const world = createWorld();
  const changes = ["/project/a", "/project/.git/config", "/project/src/.git/hidden"].map((path) => ({
    path,
    how: "added",
  }));
  const environment = { lorica: { version: 1, kind: "changes", changes } };
  await writeChain(world, "a", [{ domain: "lorica.run", context: { session_id: "night", environment } }]);
  const { digest } = check(dataOf(await reporter(world).make(period(null, null))));
  expect([...digest.changed]).toEqual(["/project/a"]);
  expect([...digest.changedInGit]).toEqual(["/project/.git/config", "/project/src/.git/hidden"]);
});

test("a report on stdout, of a chain that rotated to post-quantum keys, verifies under either key", async () => {
  const world = createWorld();
  const first = await writeChain(world, "a");
  await world.lorica(["keys", "rotate", "--post-quantum", "--agent", "a"]);
  const { key, lines } = await writeChain(world, "a");
  const { stdout, stderr } = await world.lorica(["report", "--out", "-", "--agent", "a"]);
  expect(stderr).toContain(`lorica verify --report FILE --pubkey ${key.publicKey}`);
  expect(existsSync(join(world.workspace, "-"))).toBe(false);
  const file = world.write("renamed.json", stdout);
  for (const { publicKey } of [first.key, key])
    expect(await world.lorica(["verify", "--report", file, "--pubkey", publicKey])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/rotated 1 time.*ML-DSA signatures.*this Lorica's own/s),
    });
  const stripped = stdout.replace(JSON.parse(lines.at(-1) ?? "").signature_pq, "");
  expect(check(dataOf(stripped)).fault).toContain("ML-DSA");
});

test("a report past the limits is neither written nor read", async () => {
  const world = createWorld();
  await writeChain(world, "a");
  const { agent, make } = reporter(world);
  const whole = period(null, null);
  const file = world.write("large.html", await make(whole));
  truncateSync(file, 2 * REPORT_BYTES_MAX);
  expect(await world.lorica(["verify", file])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("too large"),
  });

  // Sealing that many records would take too long, so only the checkpoint claims them.
  const note = (await agent.ledger.checkpoint()).replace("\n4\n", `\n${REPORT_RECORDS_MAX + 1}\n`);
  vi.spyOn(agent.ledger, "checkpoint").mockResolvedValue(note);
  await expect(make(whole)).rejects.toMatchObject({ code: "REPORT_TOO_LARGE" });
});
