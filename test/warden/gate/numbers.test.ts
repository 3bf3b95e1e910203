// Numbers keep their text on every way through the gate, and two that differ are never judged as the same.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { parseExact, stringifyExact } from "../../../src/base/exact-json.js";
import { redactJson } from "../../../src/base/secrets.js";
import { openLedger } from "../../../src/ledger/public.js";
import { amendPolicy } from "../../../src/policy/constitution/amend.js";
import { defaultConstitution } from "../../../src/policy/constitution/settings.js";
import { compileArgumentCheck } from "../../../src/policy/tools/argument-schemas.js";
import { compileToolPolicy } from "../../../src/policy/tools/verdict.js";
import { CHAT } from "../../../src/sandbox/egress/models/apis/chat.js";
import { buildBody, readModelRequest } from "../../../src/sandbox/egress/models/request.js";
import { estimateUsage } from "../../../src/sandbox/egress/models/usage/meter.js";
import { compileGatePolicy } from "../../../src/warden/gate/gate-policy.js";
import { createToolPin } from "../../../src/warden/gate/mcp/pins.js";
import { sizeRefusal } from "../../../src/warden/gate/proposal.js";
import { callOf, createHookWorld } from "../../agents/hosts/support.js";
import { answerTo } from "../../support/verbatim-server.mjs";
import { createWardedWorld, serve, type WardedWorld } from "../../support/warded.js";
import { CLI, PROJECT } from "../../support/world.js";

const ID = "1234567890123456789";
const NEIGHBOUR = "1234567890123456788";
const ARGUMENTS = `{"id":${ID},"more":[1.0,1e400,-0,0.1234567890123456789012,1E2,7,"1.0"]}`;

/** A command of Lorica's that answers each line with a line. */
function converse(world: WardedWorld, ...args: string[]) {
  const child = world.start(process.execPath, [CLI, ...args, "--policy", world.policy]);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const next = async (): Promise<string> => (await lines.next()).value;
  return {
    next,
    ask(line: string) {
      child.stdin.write(`${line}\n`);
      return next();
    },
    async end() {
      child.stdin.end();
      await world.wardensGone();
    },
  };
}

async function openGateway(world: WardedWorld) {
  const gateway = converse(world, "mcp");
  const params = {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  await gateway.ask(JSON.stringify({ jsonrpc: "2.0", id: 0, method: "initialize", params }));
  return gateway;
}

function toolCall(id: string, name: string, args: string, more = "") {
  return `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"${name}","arguments":${args}${more}}}`;
}

async function serveVerbatim(type: "application/json" | "text/event-stream") {
  const { url } = await serve(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const answer = answerTo(Buffer.concat(await request.toArray()).toString());
    if (!answer) return void response.writeHead(202).end();
    const event = `: a comment\r\nid: 1\r\ndata: ${answer.replace(",", ",\r\ndata: ")}\r\n\r\n`;
    response.writeHead(200, { "content-type": type }).end(type === "application/json" ? answer : event);
  });
  return { url };
}

const LOCAL = { command: ["node", join(PROJECT, "test/support/verbatim-server.mjs")] };

test("the gateway passes arguments, results, schemas and ids unchanged, over stdio and HTTP", async () => {
  const servers = {
    a: LOCAL,
    b: await serveVerbatim("application/json"),
    c: await serveVerbatim("text/event-stream"),
  };
  const world = createWardedWorld({ tools: { allow: ["*"] }, servers });
  const gateway = await openGateway(world);
  const listing = await gateway.ask('{"jsonrpc":"2.0","id":1.0,"method":"tools/list"}');
  expect(listing).toMatch(/"id":1\.0[,}]/);
  expect(listing.split('"maximum":9223372036854775807,"default":1.0')).toHaveLength(4);
  for (const server of "abc") {
    const answer = await gateway.ask(toolCall(NEIGHBOUR, `${server}__echo`, ARGUMENTS));
    expect(JSON.parse(answer).result.content[0].text).toBe(ARGUMENTS);
    expect(answer).toContain(`"structuredContent":${ARGUMENTS}`);
    expect(answer).toContain(`"id":${NEIGHBOUR}`);
  }
  expect(await gateway.ask(toolCall("2", "a__echo", '{"id":9223372036854775808}'))).toContain(
    "must be <= 9223372036854775807",
  );
  const search = await gateway.ask(toolCall("3", "lorica__memory_search", '{"query":"x","limit":5.0}'));
  expect(JSON.parse(search).result.isError, search).toBeUndefined();
  await gateway.end();
  const log = await world.operate("log", "--verbose");
  expect(log).toContain(`a__echo ${ARGUMENTS}`);
  expect(log).toContain(`"structuredContent":${ARGUMENTS}`);
  await world.operate("export", "--with-text", "--out", join(world.root, "bundle"));
  expect(readFileSync(join(world.root, "bundle"), "utf8")).toContain(JSON.stringify(ARGUMENTS).slice(1, -1));
});

test("an operator sees and approves the very number that the server gets", async () => {
  const world = createWardedWorld({ tools: { ask: ["a__echo"] }, servers: { a: LOCAL } });
  const gateway = await openGateway(world);
  const progress = await gateway.ask(toolCall("1", "a__echo", ARGUMENTS, `,"_meta":{"progressToken":${ID}}`));
  expect(progress).toContain(`"progressToken":${ID}`);
  const [{ id, redacted }] = await world.waiting();
  expect(redacted).toBe(false);
  expect(await world.operate("status")).toContain(ARGUMENTS);
  expect((await world.operate("status", "--json")).replace(/\s/g, "")).toContain(ARGUMENTS);
  expect((await world.operate("approve", id, "--yes")).replace(/\s/g, "")).toContain(ARGUMENTS);
  let answer = await gateway.next();
  while (answer.includes("notifications/progress")) answer = await gateway.next();
  expect(answer).toContain(`"structuredContent":${ARGUMENTS}`);
  await gateway.end();
});

const ONLY_ID = `permit (principal, action, resource) when { context.args.id == ${ID} };`;

test("a hook's call is judged and kept with its own numbers", async () => {
  const world = createHookWorld({ tools: { rules: ONLY_ID } });
  const hook = (args: string) => world.hook(callOf("Ticket", "ARGS").replace('"ARGS"', args));
  expect((await hook(ARGUMENTS)).code).toBe(0);
  expect((await hook(`{"id":${NEIGHBOUR}}`)).code).toBe(2);
  expect(await hook(`{"a":[${"1.0,".repeat(500_001)}1]}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("over 500000 numbers"),
  });
  expect((await hook("1.0")).stderr).toContain("no object for tool_input");
  expect(await world.operate("log")).toContain(ARGUMENTS);
});

test("the uplink keeps numbers, and takes its own counts in any spelling", async () => {
  const world = createWardedWorld({ tools: { rules: ONLY_ID } });
  const uplink = converse(world, "uplink", "test");
  await uplink.next();
  const propose = async (args: string) =>
    JSON.parse(await uplink.ask(`{"type":"proposal","id":1.0,"tool":"close","arguments":${args}}`));
  expect(await propose(`{"id":${NEIGHBOUR}}`)).toMatchObject({ id: 1, allowed: false });
  expect(await propose("1.0")).toMatchObject({ type: "error" });
  const { call } = await propose(ARGUMENTS);
  await uplink.ask(`{"type":"result","id":2,"call":"${call}","ok":true,"result":[${ID},2.50]}`);
  await uplink.end();
  const log = await world.operate("log", "--verbose");
  expect(log).toContain(ARGUMENTS);
  expect(log).toContain(`[${ID},2.50]`);
});

test("the TypeScript client sends a bigint as a number", async () => {
  const world = createWardedWorld({ tools: { rules: ONLY_ID } });
  const ran = await world.agent(`
    const warden = await connectWarden();
    await warden.act({ tool: "close", arguments: { id: ${ID}n } }, () => ({ next: ${NEIGHBOUR}n }));`);
  expect(ran.code, ran.stderr).toBe(0);
  expect(await world.operate("log", "--verbose")).toContain(`{"next":${NEIGHBOUR}}`);
});

test("the TypeScript client hides no member of a set or a map from the gate", async () => {
  const rules = "forbid (principal, action, resource) when { context.args.ids.contains(7) };";
  const world = createWardedWorld({ tools: { allow: ["close"], rules } });
  const ran = await world.agent(`
    const warden = await connectWarden();
    say(await warden.propose({ tool: "close", arguments: { ids: new Set([7]), by: new Map([["n", Infinity]]) } }));`);
  expect(ran.stdout).toContain("a rule forbids this call");
  expect(await world.operate("log")).toContain('{"ids":[7],"by":{"n":"Infinity"}}');
});

test("a long integer that a program seals is read back and shown whole", async () => {
  const world = createWardedWorld();
  const ledger = await openLedger({ home: world.home, agent: "a" });
  await ledger.append({ type: "tool", outcome: { result: { id: BigInt(ID), share: 0.5 } } });
  const results: string[] = [];
  for await (const { record } of ledger.read({ type: "tool" }))
    results.push(stringifyExact(record.outcome.result));
  await ledger.close();
  expect(results).toEqual([`{"id":${ID},"share":0.5}`]);
  expect(await world.operate("log", "--agent", "a", "--json")).toContain(ID);
});

test("a constitution's schema keeps its numbers when it is read, stored and drafted again", async () => {
  const world = createHookWorld({});
  world.write(
    world.policy,
    `tools:\n  allow: [Ticket]\n  schemas:\n    Ticket: { properties: { id: { enum: [${ID}, 2.0] } } }\n`,
  );
  const check = (id: string) =>
    world.lorica(["policy", "check", "Ticket", `{"id":${id}}`, "--policy", world.policy]);
  expect((await check(ID)).code).toBe(0);
  expect((await check("1234567890123456800")).stdout).toContain(`allowed values: [${ID},2]`);
  await world.hook(callOf("Ticket", { id: 2 }));
  expect(await world.operate("policy", "suggest")).toContain(`- ${ID}\n`);
});

describe("Cedar", () => {
  const FACTS = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };
  test.each([
    [`a == ${ID}`, `{"a":${ID}}`, "allow"],
    [`a == ${ID}`, `{"a":1.234567890123456789e18}`, "allow"],
    [`a == ${ID}`, `{"a":${NEIGHBOUR}}`, "default"],
    [`a < ${ID}`, `{"a":${NEIGHBOUR}}`, "allow"],
    ["a == b", `{"a":${ID},"b":${NEIGHBOUR}}`, "default"],
    ["a == -9223372036854775808", '{"a":-9223372036854775808}', "allow"],
    ["a > 0", '{"a":9223372036854775808}', "error"],
    ['a == "10000000000000000000000000"', '{"a":1e25}', "allow"],
    ["a == b", '{"a":1e400,"b":1e401}', "default"],
    ["a == b", '{"a":1e999999999999,"b":10e999999999998}', "allow"],
    ["a == 1 && b == 0", '{"a":1.0,"b":-0}', "allow"],
    ["a == 1", '{"a":1.00000000000000000001}', "default"],
    ['a == decimal("-0.25")', '{"a":-0.250}', "allow"],
    ['a == decimal("0.3")', '{"a":0.30000000000000004}', "default"],
    ['a.lessThanOrEqual(decimal("99.99"))', '{"a":99.990001}', "default"],
    ['a.lessThan(decimal("99.99"))', '{"a":99.989999}', "allow"],
    ['a.greaterThan(decimal("0.0"))', '{"a":1e-400}', "allow"],
    ['a.lessThan(decimal("0.0"))', '{"a":-1e-400}', "allow"],
    ["a.lessThan(b)", '{"b":0.123452,"a":0.123451}', "allow"],
    ["a == b", '{"a":0.123452,"b":0.123451}', "default"],
    ["a == b", '{"a":0.123451,"b":0.1234510}', "allow"],
    ["a.lessThanOrEqual(decimal(b))", '{"a":0.50001,"b":"0.5"}', "default"],
    ['a.greaterThan(decimal("0.1")) && a.lessThan(decimal("0.1001"))', '{"a":0.10005}', "error"],
  ])("%s for %s gives %s", (condition, args, expected) => {
    const rule = `permit (principal, action, resource) when { ${condition.replace(/\b[ab]\b/g, "context.args.$&")} };`;
    const judge = compileToolPolicy({ ...defaultConstitution().tools, rules: [rule] });
    const verdict = judge({ agent: "a", workspace: "/", tool: "t", arguments: parseExact(args) }, FACTS);
    expect(verdict.decision === "allow" ? "allow" : verdict.rule === "default" ? "default" : "error").toBe(
      expected,
    );
  });
});

test.each([
  [`{"const":${ID}}`, ID, NEIGHBOUR],
  [`{"enum":[{"id":${ID},"n":1}]}`, `{"n":1.0,"id":${ID}}`, `{"id":${NEIGHBOUR},"n":1}`],
  [`{"not":{"const":${ID}}}`, "1234567890123456800", "1.234567890123456789e18"],
  [`{"maximum":${NEIGHBOUR}}`, NEIGHBOUR, ID],
  [`{"minimum":${ID}}`, ID, NEIGHBOUR],
  [`{"exclusiveMaximum":${ID}}`, NEIGHBOUR, ID],
  [`{"minimum":${NEIGHBOUR},"exclusiveMinimum":true}`, ID, NEIGHBOUR],
  ['{"maximum":100}', "100.0", "100.00000000000000000001"],
  ['{"exclusiveMinimum":0}', "1e-400", "-0"],
  ['{"type":"integer"}', "1e400", `${ID}.5`],
  ['{"type":"integer"}', "1.0", "1.00000000000000000001"],
  ['{"multipleOf":2}', NEIGHBOUR, ID],
  ['{"uniqueItems":true}', `[${ID},${NEIGHBOUR}]`, `[${ID},${ID}.0]`],
  ['{"type":"object"}', "{}", "1.0"],
  ['{"propertyNames":{"enum":["id"]}}', `{"id":${ID}}`, `{"other":${ID}}`],
  [
    `{"items":{"$ref":"#/properties/v/$defs/id"},"$defs":{"id":{"const":${ID}}}}`,
    `[${ID}]`,
    `[${NEIGHBOUR}]`,
  ],
])("the schema %s admits %s and not %s", (schema, valid, invalid) => {
  const check = compileArgumentCheck(parseExact(`{"properties":{"v":${schema}}}`));
  expect(check(parseExact(`{"v":${valid}}`))).toBeUndefined();
  expect(check(parseExact(`{"v":${invalid}}`))).toContain("argument v");
});

test.each([
  ['{"port":22.00000000000000000001}', "deny"],
  ['{"port":23.00000000000000000001}', "ask"],
  ['{"port":24.00000000000000000001}', "allow"],
  ['{"share":0.99999999999999999999}', "deny"],
  ['{"share":1e-400}', "deny"],
  ['{"share":0.10000000000000001}', "allow"],
  ['{"id":1.234567890123456789e18}', "deny"],
  [`{"id":${ID}}`, "allow"],
])("a tool may read a fraction as a double, so %s gives %s", (args, decision) => {
  const ofPort = (port: number) =>
    `(principal, action, resource) when { context.args has port && context.args.port == ${port} };`;
  const constitution = amendPolicy(defaultConstitution(), {
    tools: {
      allow: ["t"],
      rules: [`forbid ${ofPort(22)} @ask permit ${ofPort(23)}`],
      schemas: {
        t: parseExact(
          `{"properties":{"share":{"exclusiveMinimum":0,"exclusiveMaximum":1},"id":{"const":${ID}}}}`,
        ),
      },
    },
  });
  const facts = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };
  const rule = compileGatePolicy(constitution, "a", "/");
  expect(rule({ source: "claim", tool: "t", arguments: parseExact(args) }, facts).decision).toBe(decision);
});

test("a number of thousands of characters is refused before anything computes with it", () => {
  const refusalOf = (digits: number) => sizeRefusal(parseExact(`{"a":[1e${"9".repeat(digits)}]}`), true);
  expect(refusalOf(4094)).toBeUndefined();
  expect(refusalOf(4095)).toMatchObject({ decision: "deny", rule: "size" });
});

test("a tool's pin changes with a number's value, and not with its spelling", () => {
  const hashOf = (number: string) => createToolPin("a", "a__t", parseExact(`{"const":${number}}`), []).hash;
  expect(hashOf(ID)).not.toBe(hashOf(NEIGHBOUR));
  expect(hashOf("1.0")).toBe(hashOf("1"));
});

test("a secret that is given as a number is not kept", () => {
  expect(redactJson({ pin: 48151623, id: 7 }, ["48151623"])).toBe('{"pin":"[redacted]","id":7}');
  expect(redactJson(parseExact(`{"pin":${ID},"id":${NEIGHBOUR}}`), [ID])).toBe(
    `{"pin":"[redacted]","id":${NEIGHBOUR}}`,
  );
});

test("a model request that the route rewrites keeps its numbers", () => {
  const start = `{"model":"m","stream":true,"seed":${ID},"temperature":1.0,"max_tokens":10.0`;
  const request = readModelRequest(CHAT, "/v1/chat/completions", Buffer.from(`${start}}`));
  expect(String(buildBody(request, request.conversation))).toBe(
    `${start},"stream_options":{"include_usage":true}}`,
  );
  expect(estimateUsage("chat", request.fields, 0).output).toBe(10);
});
