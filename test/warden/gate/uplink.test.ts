import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openLedger } from "../../../src/ledger/open.js";
import { verifyOperatorAnswer } from "../../../src/warden/gate/approvals.js";
import { eventually } from "../../support/confined.js";
import { createWardedWorld, said, serve } from "../../support/warded.js";

const TOKEN = `ghp_${"a1B2".repeat(9)}`;
const WARDEN = "const warden = await connectWarden();";
// Built inside, so that the run's command line does not hold it.
const PRIVATE = `["violet", "harbour"].join("-")`;

describe("a proposal", () => {
  test("is sealed before the act, its outcome after, with private text only in the side store", async () => {
    const world = createWardedWorld({ tools: { allow: ["note"] } });
    const run = world.beginAgent(
      `${WARDEN} await warden.act({ tool: "note", reason: "the user asked", arguments: { text: ${PRIVATE}, login: fs.readFileSync("login", "utf8") } }, async () => {
        say("acting"); await process.stdin.toArray(); return ${PRIVATE} + " saved";
      });`,
    );
    world.write("login", TOKEN);
    await run.until("acting");
    const [intent] = (await world.entries()).filter(({ kind }) => kind === "intent");
    expect(intent).toMatchObject({
      source: "claim",
      confined: true,
      rule: "tools.allow: note",
      reason: "the user asked",
    });
    expect(intent.record).toMatchObject({
      reasoning: { reasoning: "" },
      authority: { type: "policy" },
    });
    run.child.stdin?.end();
    await run.done;

    const outcomes = (await world.entries()).filter(({ kind }) => kind === "outcome");
    expect(outcomes).toMatchObject([
      { record: { parent_id: intent.record.id, outcome: { status: "success" } } },
    ]);
    expect(await world.operate("log", "--verbose")).toMatch(
      /"text":"violet-harbour","login":"\[redacted\]".*violet-harbour saved/s,
    );
    expect(world.stored("violet-harbour").filter((path) => !path.includes("texts.db"))).toEqual([]);
    expect(world.stored(TOKEN)).toEqual([]);

    expect(await world.operate("erase", "--call", intent.call.slice(0, 8))).toContain("Erased 2 texts");
    expect(world.stored("violet-harbour")).toEqual([]);
    expect(await world.operate("log")).toMatch(/note \(erased\).*operator.*erased the kept text/s);
    await world.operate("verify");
  });

  test("loses its text when retention ends, while the run's goes into a bundle on request", async () => {
    const world = createWardedWorld({ tools: { allow: ["*"] } });
    const script = `${WARDEN} await warden.act({ tool: "note", arguments: { text: ${PRIVATE} } }, () => "done");`;
    await world.agent(script);
    expect(await world.operate("export", "--bundle", "--out", "-")).not.toContain("violet-harbour");
    await world.operate("export", "--with-text", "--out", "bundle");
    expect(await world.operate("verify", "bundle")).toContain("4 texts");
    world.write(
      "forged",
      readFileSync(join(world.workspace, "bundle"), "utf8").replace("violet-harbour", "yellow-harbour"),
    );
    expect(await world.lorica(["verify", "forged"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Text mismatch"),
    });

    await world.operate("erase", "--all");
    world.setPolicy({ tools: { allow: ["*"] }, record: { retention: "1s" } });
    await world.agent(script);
    await eventually(async () => expect(await world.operate("log", "--run", "last")).toContain("(erased)"));
    await world.sh("true");
    expect(world.stored("violet-harbour")).toEqual([]);
  });

  test("is not acted on without a verdict", async () => {
    const world = createWardedWorld({ tools: { ask: ["*"] } });
    const { stdout } = await world.agent(`${WARDEN} setTimeout(() => warden.close(), 300);
      say(await warden.act({ tool: "deploy" }, () => "acted").catch((error) => error.code));`);
    expect(said(stdout)).toEqual(["WARDEN_ABSENT"]);
    expect((await world.entries()).flatMap(({ call, kind }) => (call ? kind : []))).toEqual([
      "held",
      "refusal",
    ]);
  });

  test("meets budgets by the warden's own count, however many come at once", async () => {
    const world = createWardedWorld({ tools: { allow: ["*"] }, budgets: { calls: 3 } });
    const { stdout, stderr } = await world.agent(`${WARDEN}
      say((await Promise.all(Array.from({ length: 6 }, () => warden.propose({ tool: "a" })))).map(({ rule }) => rule ?? "allowed").sort());`);
    expect(said(stdout)).toEqual([[...Array(3).fill("allowed"), ...Array(3).fill("budgets.calls")]]);
    expect(stderr).toContain("3 calls");
    const outcomes = (await world.entries()).filter(({ kind }) => kind === "outcome");
    expect(outcomes.map(({ record }) => record.outcome.status)).toEqual(Array(3).fill("unknown"));

    world.setPolicy({ tools: { allow: ["*"] }, budgets: { time: "1ms" } });
    expect(
      (await world.agent(`${WARDEN} await warden.act({ tool: "a" }, () => say("acted"))`)).stderr,
    ).toContain("rule: budgets.time");
  });
});

test("the uplink takes its own messages and no other, within its limits", async () => {
  const world = createWardedWorld({ tools: { allow: ["*"] } });
  const { stdout } = await world.agent(`import { createInterface } from "node:readline";
    async function send(text, replies = 1) {
      const socket = connect(7000, "127.77.255.1").on("error", () => {});
      socket.write(text);
      const heard = [];
      for await (const line of createInterface(socket)) if (heard.push(JSON.parse(line)) > replies) break;
      socket.destroy();
      say(heard.at(-1).message);
    }
    const line = (message) => JSON.stringify({ id: 1, ...message }) + "\\n";
    await send(line({ type: "contain", level: 0 }));
    await send(line({ type: "proposal", tool: "a", level: 0 }));
    await send(line({ type: "proposal", tool: "lorica__forget" }));
    await send(line({ type: "result", call: crypto.randomUUID(), ok: true }));
    await send("{\\r\\n");
    await send('{"type":"proposal","id":1,"tool":"a","arguments":{"a":' + "[".repeat(100_000) + "]".repeat(100_000) + "}}\\n");
    await send("x".repeat(2 ** 20 + 1));
    await send('{"type":"heartbeat","nonce":"","answer":""}\\n'.repeat(3000));`);
  expect(said(stdout)).toEqual(
    [
      "type: Invalid",
      "level",
      "the warden's own",
      "no allowed proposal",
      "not JSON",
      "too large",
      "at most 1048576 bytes",
      "messages a second",
    ].map((text) => expect.stringContaining(text)),
  );
});

describe("a held call", () => {
  const ask = (tool: string, args = "{}") =>
    `say(await warden.propose({ tool: "${tool}", arguments: ${args}, reason: "it is needed" }).then((verdict) => verdict.message ?? "allowed"));`;

  test("waits for an approval that is good for that call alone; a denial carries the operator's words", async () => {
    const world = createWardedWorld({ tools: { ask: ["deploy"] } });
    const run = world.beginAgent(WARDEN + ask("deploy", '{ to: "\\x1b[2Jlive" }').repeat(2));
    const [first] = await world.waiting();
    expect(first).toMatchObject({ tool: "deploy", reason: "it is needed", arguments: { to: "\x1b[2Jlive" } });
    const approved = await world.lorica(["approve", first.id.slice(0, 8)], { cwd: world.root });
    expect(approved).toMatchObject({ code: 0, stdout: expect.stringContaining("\\u001b[2Jlive") });
    expect((await world.lorica(["approve", first.id])).code).toBe(2);
    await world.waiting();
    await world.operate("deny", "--reason", "use staging");
    expect(said((await run.done).stdout)).toEqual([
      "allowed",
      expect.stringMatching(/an operator denied it.*use staging/),
    ]);

    const entries = await world.entries();
    const [held, grant, intent] = [
      entries.find(({ kind }) => kind === "held"),
      entries.find(({ operator }) => operator),
      entries.find(({ kind }) => kind === "intent"),
    ];
    expect(grant.operator.statement).toMatchObject({
      run: first.run,
      call: first.id,
      arguments: held.text,
      policy: held.policy,
      scope: "call",
    });
    expect(intent.record.authority).toMatchObject({
      type: "human_approved",
      approver: grant.operator.statement.who,
      chain: [{ grant: `capsule://${grant.record.id}` }],
    });
    await world.operate("verify");
  });

  test("is not let through by a grant for another call, nor by one that the operator did not sign", async () => {
    const world = createWardedWorld({ tools: { ask: ["deploy"] } });
    const run = world.beginAgent(WARDEN + ask("deploy").repeat(2));
    await world.waiting();
    await world.operate("approve");
    const [second] = await world.waiting();
    const entries = await world.entries();
    const { operator, record } = entries.find((entry) => entry.operator);
    const rebound = {
      ...operator.statement,
      call: second.id,
      arguments: entries.findLast(({ kind }) => kind === "held").text,
    };
    const held = (await world.decoded()).findLast(({ kind }) => kind === "gate/held");
    const ledger = await openLedger({ home: world.home, agent: record.context.agent_id });
    for (const statement of [operator.statement, rebound]) {
      const lorica = { ...record.context.environment.lorica, operator: { ...operator, statement } };
      const forged = await ledger.append({
        parent_id: second.id,
        domain: record.domain,
        context: { environment: { lorica } },
      });
      expect(verifyOperatorAnswer(forged, world.home, held)).toBeUndefined();
    }
    await ledger.close();
    // The warden rereads its chain, and finds the forgery.
    const { code, stdout, stderr } = await run.done;
    expect([code, ...said(stdout)]).toEqual([125, "allowed"]);
    expect(stderr).toContain("Operator mismatch");
  });

  test("can be approved for the run, which covers that tool, in that run, until the level rises", async () => {
    const world = createWardedWorld({ tools: { ask: ["a", "b"] } });
    const run = world.beginAgent(WARDEN + ask("a") + ask("a", "{ other: 1 }") + ask("b") + ask("a"));
    await world.waiting();
    await world.operate("approve", "--for-run");
    expect(await world.waiting()).toMatchObject([{ tool: "b" }]);
    await world.operate("contain", "2");
    await world.operate("deny");
    expect(await world.waiting()).toMatchObject([{ tool: "a" }]);
    await world.operate("contain", "3");
    expect(said((await run.done).stdout)).toEqual([
      "allowed",
      "allowed",
      expect.stringContaining("denied"),
      expect.stringContaining("contained meanwhile"),
    ]);
  });

  test("is denied when nobody answers, after the operator was notified by webhook and by command", async () => {
    let posted = "";
    const hook = await serve(async (request, response) => {
      posted = (await request.toArray()).join("");
      response.end();
    });
    const world = createWardedWorld();
    const heard = join(world.root, "heard");
    const notify = world.write(join(world.root, "notify"), `#!/bin/sh\ncat > ${heard}\n`, 0o755);
    world.write("bin/cat", `#!/bin/sh\ntouch ${world.root}/hijacked\n`, 0o755);
    world.setPolicy({
      tools: { ask: ["*"] },
      approvals: { timeout: "300ms", webhook: "NOTIFY_AT", command: [notify] },
    });
    const env = { NOTIFY_AT: hook.url, PATH: `${world.workspace}/bin:${world.env.PATH}` };
    const { stdout } = await world.agent(
      `${WARDEN} ${ask("deploy", `{ text: ${PRIVATE} }`)} say(process.env.NOTIFY_AT ?? "withheld")`,
      { env },
    );
    expect(said(stdout)).toEqual([expect.stringContaining("no operator answered in time"), "withheld"]);
    expect(JSON.parse(posted)).toMatchObject({
      event: "approval",
      tool: "deploy",
      text: expect.stringContaining("lorica approve"),
    });
    expect(posted).not.toContain("violet");
    expect(readFileSync(heard, "utf8")).toBe(posted);
  });

  test("that hides something as a secret is approved only knowingly", async () => {
    const world = createWardedWorld({ tools: { ask: ["shell"] } });
    const run = world.beginAgent(
      WARDEN +
        ask("shell", '{ command: "echo -----BEGIN PRIVATE KEY----- ; rm -r data", note: "a\\u{e0041}" }'),
    );
    await world.waiting();
    expect(await world.lorica(["approve"])).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("a\\udb40\\udc41"),
      stderr: expect.stringContaining("--unseen"),
    });
    await world.operate("approve", "--unseen");
    expect(said((await run.done).stdout)).toEqual(["allowed"]);
  });

  test("for a host makes the connection wait", async () => {
    const { host, url } = await serve();
    const world = createWardedWorld({ network: { ask: [host] } });
    const run = world.begin(["sh", "-c", `for i in 1 2 3; do curl -s ${url} || echo refused; done`]);
    expect(await world.waiting()).toMatchObject([{ target: host }]);
    await world.operate("deny");
    await world.waiting();
    await world.operate("approve", "--for-run");
    expect((await run.done).stdout).toBe("refused\nokok");
  });

  test("is what a request to forget becomes", async () => {
    const world = createWardedWorld({ tools: { allow: ["*"] } });
    const run =
      world.beginAgent(`${WARDEN} const { call } = await warden.propose({ tool: "note", arguments: { text: ${PRIVATE} } });
      say(await warden.forget({ calls: [call], reason: "the user withdrew it" })); await process.stdin.toArray();`);
    await world.waiting();
    expect(world.stored("violet-harbour")).not.toEqual([]);
    await world.operate("approve");
    await run.until('"erased":1');
    expect(world.stored("violet-harbour")).toEqual([]);
  });
});

test.each([
  ["in the workspace", (workspace: string) => [`${workspace}/notify`]],
  ["a script in the workspace", (workspace: string) => ["sh", `${workspace}/notify`]],
  ["named within a shell's argument", (workspace: string) => ["sh", "-c", `. ${workspace}/notify`]],
  ["under an interpreter in the workspace", (workspace: string) => [`${workspace}/../../outside`]],
])("a notifying command that is %s is refused", async (_, command) => {
  const world = createWardedWorld();
  world.write(join(world.root, "outside"), `#!${world.write("notify", "#!/bin/sh\n", 0o755)}\n`, 0o755);
  world.setPolicy({ approvals: { command: command(world.workspace) } });
  expect(await world.sh("true")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("an agent can write"),
  });
});
