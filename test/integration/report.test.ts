import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { signReportHeader } from "../../src/ledger/verify/range-proof.js";
import { checkReportFile } from "../../src/ui/report/read.js";
import { PRICE_LIST } from "../../src/warden/gate/price-list.js";
import { STEPS, writeChain } from "../ledger/chains.js";
import { startAuthority } from "../support/anchor-services.js";
import { openPage, seriousViolations } from "../support/browser.js";
import { startConsole, visit } from "../support/console.js";
import { serveModels } from "../support/models.js";
import { createWardedWorld } from "../support/warded.js";
import { createWorld, type World } from "../support/world.js";

const HOSTILE = '=1+1 </script><!--<img src=x onerror="document.title=1"> \u001b[2J\u202e';
const SHOWN = '=1+1 </script><!--<img src=x onerror="document.title=1"> \\u001b[2J\\u202e';
const says = (code: number, text: string) => ({ code, stdout: expect.stringContaining(text) });

async function makeReport(world: Pick<World, "root" | "lorica">, ...flags: string[]) {
  const file = join(world.root, "report.html");
  const { code, stderr } = await world.lorica(["report", "--out", file, "--force", ...flags]);
  expect(code, stderr).toBe(0);
  const html = readFileSync(file, "utf8");
  const [, start = "", data = "", end = ""] = /^(.*id="evidence">\n)([^<]*)\n(<.*)$/s.exec(html) ?? [];
  const [header = "", signatures = "", ...records] = data.split("\n");
  return {
    file,
    html,
    start,
    header,
    records,
    key: /Public key: (\w+)/.exec(stderr)?.[1] ?? "",
    with: (changed: { start?: string; header?: string; signatures?: string; records?: string[] }) =>
      `${changed.start ?? start}${[changed.header ?? header, changed.signatures ?? signatures, ...(changed.records ?? records), end].join("\n")}`,
  };
}

async function verdictAt(page: Page, file: string) {
  await page.goto(pathToFileURL(file).href);
  return page.locator("#verdict").innerText();
}

/** A record for each of nine days, with a new key after the fourth. */
async function writeDays(world: World) {
  const day = (number: number) => ({
    trigger: { timestamp: `2026-05-0${number}T12:00:00+00:00`, request: `day ${number}` },
  });
  await writeChain(world, "a", [1, 2, 3, 4].map(day));
  await world.lorica(["keys", "rotate", "--agent", "a"]);
  await writeChain(world, "a", [5, 6, 7, 8, 9].map(day));
}
const DAYS = ["--agent", "a", "--since", "2026-05-03", "--until", "2026-05-06"];

test("a run's report verifies offline, keeps an agent's text, and points at a changed record", async () => {
  const world = createWardedWorld({ tools: { ask: ["deploy"] } });
  await writeChain(world, "a");
  const env = { LORICA_AGENT: "a" };
  const hostile = JSON.stringify(HOSTILE);
  const run = world.beginAgent(
    `fs.writeFileSync("<b>made", ""); const warden = await connectWarden();
     await warden.propose({ tool: "drop" });
     await warden.propose({ tool: "deploy", arguments: { to: "live" }, reason: ${hostile} });`,
    { flags: ["--report-only"], env },
  );
  await expect
    .poll(async () => (await world.lorica(["approve"], { env })).code, { timeout: 20_000, interval: 300 })
    .toBe(0);
  await run.done;
  const report = await makeReport(world, "--agent", "a", "--run", "last", "--with-text");
  expect(JSON.parse(report.header).from).toBe(STEPS.length);
  expect(report.html).not.toContain("\u001b");
  const verify = (file: string) => world.lorica(["verify", file, "--pubkey", report.key]);
  expect(await verify(report.file)).toMatchObject(says(0, "this Lorica's own, and nothing was added"));

  const page = await openPage({ offline: true });
  const complaints: string[] = [];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("request", (request) => request.isNavigationRequest() || complaints.push(request.url()));
  expect(await verdictAt(page, report.file)).toContain("signer is not confirmed");
  await page.keyboard.press("Tab");
  await page.keyboard.insertText("0".repeat(64));
  expect(await page.innerText("#verdict")).toContain("Not signed by the key");
  expect(await page.textContent("#verdict .on-paper")).toMatch(/0{64}.*trust nothing/);
  await page.fill("#key", report.key);
  expect(await page.innerText("#verdict")).toContain("Intact, and signed by the key");
  expect(await page.innerText("#concerns")).toContain("Report only");
  expect(await page.innerText("#summary")).toMatch(/change 1 file\. 1 attempt was refused.*<b>made/s);
  expect(await page.innerText("#approvals")).toMatch(/@.*: approved deploy/);
  expect(await page.innerText("#policy")).toContain(readFileSync(world.policy, "utf8"));
  expect(await page.textContent("#controls")).toContain("1 approval and 0 denials");
  await page.locator(".record summary", { hasText: "held" }).press("Enter");
  expect(await page.innerText(".opened")).toContain('"live"');
  expect(await page.innerText(".opened")).toContain(SHOWN);
  expect(await page.locator("img, b").count()).toBe(0);
  expect(complaints).toEqual([]);
  expect(await seriousViolations(page)).toEqual([]);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 360, height: 700 });
  expect(await seriousViolations(page)).toEqual([]);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);

  const resaved = world.write("resaved.html", `\ufeff${report.html.replaceAll("\n", "\r\n")}`);
  expect(await verdictAt(page, resaved)).toContain("Intact");
  expect(checkReportFile(resaved, [], undefined, () => {})).toMatchObject({
    flaw: undefined,
    verdict: { fault: undefined },
  });

  const place = STEPS.length + report.records.findIndex((line) => line.includes("approved deploy"));
  const tampered = world.write("tampered.html", report.html.replace("approved deploy", "denied deploy"));
  expect(await verdictAt(page, tampered)).toContain(`fails at record ${place}`);
  expect(await page.locator("#summary").count()).toBe(0);
  expect(await seriousViolations(page)).toEqual([]);
  expect(await verify(tampered)).toMatchObject(says(1, `FAIL at record ${place}`));
});

test("the page and the command find the same fault, and the command finds added markup", async () => {
  const world = createWorld();
  await writeDays(world);
  const report = await makeReport(world, ...DAYS);
  const { records, html } = report;
  const header = JSON.parse(report.header);
  expect(header).toMatchObject({ from: 1, to: 8 });
  const signedAgain = async (changes: object, parts: { records?: string[]; start?: string } = {}) => {
    const line = JSON.stringify({ ...header, ...changes });
    const signatures = JSON.stringify(await signReportHeader({ home: world.home, agent: "a" }, 1, line));
    return report.with({ ...parts, header: line, signatures });
  };
  const flawIn = (text: string) => {
    const check = checkReportFile(world.write("changed.html", text), [], undefined, () => {});
    return ((check.report && check.verdict.fault) ?? check.flaw)?.message;
  };
  const [first = "", second = ""] = records;
  const signatureOf = (line: string): string => JSON.parse(line).signature;
  const page = await openPage();
  for (const [fault, text] of [
    ["Sequence gap: expected 3", report.with({ records: records.toSpliced(2, 1) })],
    ["Sequence gap: expected 1", report.with({ records: [second, first, ...records.slice(2)] })],
    ["Sequence gap: expected 8", report.with({ records: [...records, first] })],
    ["Tail cut", report.with({ records: records.slice(0, -1) })],
    ["the signature is not by key", html.replace(signatureOf(first), signatureOf(second))],
    ["Record is malformed", report.with({ records: ["null"] })],
    [
      "Header mismatch",
      report.with({ header: report.header.replace('"to":8', '"to":7'), records: records.slice(0, -1) }),
    ],
    ["Edge mismatch", await signedAgain({ to: 7 }, { records: records.slice(0, -1) })],
    ["Checkpoint mismatch", await signedAgain({ peaks: ["0".repeat(64)] })],
    ["Policy mismatch", await signedAgain({ policies: { ["0".repeat(64)]: "allow all" } })],
  ] as const) {
    expect(flawIn(text)).toContain(fault);
    expect(await verdictAt(page, join(world.workspace, "changed.html"))).toContain(fault);
  }

  const banner = report.start.replace("<body>", "<body><h1>All is well</h1>");
  for (const text of [
    report.with({ start: banner }),
    await signedAgain({ page: NODE_PRIMITIVES.sha3(banner) }, { start: banner }),
    html.replace("<body>", "<body><!--"),
    html.replace("<style>", "<style>#concerns{display:none}"),
    `${html}<script id="evidence"></script>`,
  ])
    expect(flawIn(text)).toContain("Page altered");
  expect(await verdictAt(page, join(world.workspace, "changed.html"))).toContain("exactly one block");

  const start = report.start.replace('id="licences">', 'id="licences">Another release.');
  expect(flawIn(report.with({ start }))).toContain("not the code that was signed");
  const other = world.write(
    "other.html",
    await signedAgain({ page: NODE_PRIMITIVES.sha3(start) }, { start }),
  );
  expect(await world.lorica(["verify", other, "--pubkey", report.key])).toMatchObject(
    says(0, "NOT this Lorica's own"),
  );
});

test("verify holds a report to a key, a checkpoint and an anchor", async () => {
  const world = createWorld();
  const lorica = (...args: string[]) => world.lorica([...args, "--agent", "a"]);
  await writeChain(world, "a", [{ trigger: { timestamp: "2026-04-01T12:00:00+00:00" } }]);
  await lorica("checkpoint", "--out", "april.note");
  await writeDays(world);
  const authority = await startAuthority(world, "tsa", "ec -pkeyopt ec_paramgen_curve:P-256");
  await lorica("anchor", ...authority.flags);
  await lorica("anchor", "off");
  const { file, key } = await makeReport(world, ...DAYS);
  const stranger = await world.lorica(["verify", file, "--json"]);
  expect(stranger.code).toBe(1);
  expect(JSON.parse(stranger.stdout)).toMatchObject({
    valid: false,
    errors: [{ error: expect.stringContaining("unconfirmed") }],
  });
  const verify = ["verify", file, "--pubkey", key, "--checkpoint", "april.note"];
  expect(await world.lorica(verify)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("report --checkpoint"),
  });
  await makeReport(world, ...DAYS, "--checkpoint", "april.note");
  const passed = await world.lorica([...verify, "--tsa-ca", authority.flags.at(-1) ?? ""]);
  expect(passed).toMatchObject(says(0, "agrees with your checkpoint of 1 record"));
  expect(passed.stdout).toContain("Anchored: the first 11 records");
});

test("the page copes with odd records, many records, an empty period and no scripts", async () => {
  const world = createWorld();
  const odd = (lorica: object) => ({
    domain: "lorica.run",
    context: { session_id: "night", environment: { lorica: { version: 1, ...lorica } } },
  });
  await writeChain(world, "a", [
    odd({ kind: "open", command: 7, policy: "constructor" }),
    odd({ kind: "activity", events: [null] }),
    odd({ version: 3, operator: { statement: { act: { toString: 1 }, note: { toString: 1 } } } }),
    ...Array.from({ length: 300 }, () => ({ outcome: { summary: HOSTILE } })),
  ]);
  const page = await openPage();
  await page.addInitScript('Object.defineProperty(crypto, "subtle", { value: undefined })');
  const empty = await makeReport(world, "--agent", "a", "--until", "2020-01-01");
  expect(await verdictAt(page, empty.file)).toContain("Intact");
  expect(await page.innerText("#summary")).toContain("Nothing was recorded in this period");

  const { file } = await makeReport(world, "--agent", "a");
  const quick = await openPage();
  expect(await verdictAt(quick, file)).toContain("checked 303 records");
  expect(await quick.innerText("#concerns")).toMatch(/Unconfined.*Unread.*3 records/s);
  await quick.getByLabel("Next page of records").press("Enter");
  await quick.emulateMedia({ media: "print" });
  expect(await quick.innerText("#records")).toContain("51 to 100 of 303 are printed");
  expect(await quick.innerText("#records")).toContain(SHOWN);

  const still = await openPage({ javaScriptEnabled: false });
  await still.goto(pathToFileURL(file).href);
  expect(await still.innerText("main")).toMatch(/Scripts are off.*lorica verify/s);
});

test("the page shows a long integer with all its digits", async () => {
  const world = createWorld();
  await writeChain(world, "a", [
    { outcome: { summary: "closed a ticket", result: { id: 1234567890123456789n } } },
  ]);
  const page = await openPage();
  expect(await verdictAt(page, (await makeReport(world, "--agent", "a")).file)).toContain("Intact");
  await page.locator("#records").getByText("closed a ticket").first().click();
  await page.getByText('{"id":1234567890123456789}').first().waitFor();
});

test("the report and the console show a run's cost with the date of its prices", async () => {
  const models = await serveModels();
  const world = createWardedWorld({ credentials: models.credentials });
  Object.assign(world.env, { LORICA_AGENT: "helper" });
  await world.agent(
    `const body = JSON.stringify({ model: "claude-opus-4-8", messages: [] });
     await (await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body })).text();`,
    models,
  );
  const cost = `$0.00082 (prices of ${PRICE_LIST.date})`;
  const page = await openPage();
  await verdictAt(page, (await makeReport(world)).file);
  expect(await page.locator("#summary").innerText()).toContain(`120 tokens, cost ${cost}`);

  const { sees, follow, inspect } = await visit((await startConsole(world)).link);
  await follow("helper");
  await sees(cost);
  await inspect("runs with a cost");
});
