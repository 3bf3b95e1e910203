import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { StreamReplacer } from "../../../src/sandbox/egress/routes/replacer.js";
import { KEY, serveModels } from "../../support/models.js";
import { createWardedWorld, said, serve } from "../../support/warded.js";

const CHAT = `const chat = (more) => fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {
  method: "POST", body: JSON.stringify({ model: "small", messages: [["violet", "harbour"].join("-")], ...more }) });`;
const ENV = { env: { SERVICE_LOGIN: KEY } };
const route = (url: string, ...allow: string[]) => ({ api: { url, key: "SERVICE_LOGIN", allow } });

test("the key is added outside, for listed requests alone, and the direct route is blocked", async () => {
  const seen: string[] = [];
  const { url, host } = await serve((request, response) => {
    seen.push(
      `${request.method} ${request.url} ${request.headers.authorization} ${request.headers["x-http-method-override"]}`,
    );
    response.end();
  });
  const world = createWardedWorld({
    credentials: route(`${url}/v1`, "GET /v1/items/*", "POST /v1/items"),
    network: { allow: [host] },
    environment: { allow: ["*"] },
  });
  const tries = [
    "items/1?a=b",
    "items -d x -H 'X-HTTP-Method-Override: DELETE' -H 'Authorization: Bearer mine'",
    "items/1 -X DELETE",
    "admin",
    "items/../admin",
    "items/%2e%2e/admin",
    "items/..%2fadmin",
    "items/%252e%252e/admin",
    "items/..;/admin",
    "items/1?_method=DELETE",
  ];
  const script = `${tries.map((each) => `curl -s --path-as-is -o /dev/null -w '%{http_code} ' "$LORICA_URL_API"/${each.replace(";", "\\;")}`).join("; ")}
    curl -s ${url}/v1/items/1; echo $? $SERVICE_LOGIN; env | grep -c sk-real`;
  const { stdout, stderr } = await world.sh(script, ENV);
  expect(stdout).toBe(`200 200 ${"403 ".repeat(8)}7 lorica-placeholder\n0\n`);
  expect(seen).toEqual([
    `GET /v1/items/1?a=b Bearer ${KEY} undefined`,
    `POST /v1/items Bearer ${KEY} undefined`,
  ]);
  expect(stderr).toContain("reached only through the credential route api");
  expect((await world.entries()).filter(({ kind }) => kind === "intent")).toMatchObject([
    { target: "api POST /v1/items", source: "proxy" },
  ]);
  expect([world.stored(KEY), (await world.status()).level]).toEqual([[], 0]);
});

test.each(["0.0.0.0", "[::]", "[::1]"])(
  "the direct route is blocked under the address %s too",
  async (address) => {
    let requests = 0;
    const { url, host } = await serve((_, response) => void response.end(String(++requests)));
    const world = createWardedWorld({ credentials: route(url, "GET /"), network: { allow: [host] } });
    const { stderr } = await world.run(["curl", "-s", `http://${address}:${new URL(url).port}/`], ENV);
    expect(requests).toBe(0);
    expect(stderr).toContain("reached only through the credential route api");
  },
);

test("a redirect is not followed, a body is no second request, and a key that comes back is masked", async () => {
  const seen: string[] = [];
  const elsewhere = await serve(
    (request, response) => void response.end(String(seen.push(`elsewhere ${request.url}`))),
  );
  const { url } = await serve(async (request, response) => {
    seen.push(request.url ?? "");
    await request.toArray();
    if (request.url === "/moved") return void response.writeHead(307, { location: elsewhere.url }).end();
    if (request.url === "/packed")
      return void response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(KEY));
    response.writeHead(200, { "x-seen": request.headers.authorization }).write(`bad key ${KEY.slice(0, 9)}`);
    await sleep(50);
    response.end(`${KEY.slice(9)}.`);
  });
  const world = createWardedWorld({ credentials: route(url, "GET /*") });
  const { stdout } = await world.sh(
    `for path in moved packed echo; do curl -si $LORICA_URL_API/$path; done
     printf 'DELETE /all HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n' | curl -s -X GET -H 'Transfer-Encoding: chunked' --data-binary @- $LORICA_URL_API/body`,
    ENV,
  );
  expect(stdout).toMatch(/307 Temporary.*502 Bad.*x-seen: Bearer \*+\r.*bad key \*{30}\./s);
  expect(stdout).not.toContain("sk-real");
  expect(seen).toEqual(["/moved", "/packed", "/echo", "/body"]);
});

test("masking does not depend on how the bytes are cut", async () => {
  const pieces = fc.array(fc.constantFrom("ab", "aba", "c", "abac", "a"), { maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(pieces, async (chunks) => {
      const replacer = new StreamReplacer([["abac", "****"]]);
      for (const chunk of chunks) replacer.write(chunk);
      expect((await replacer.end().toArray()).join("")).toBe(chunks.join("").replaceAll("abac", "****"));
    }),
    { seed: 4 },
  );
});

test("a stream passes as it comes, as the client asked for it, and is sealed with its tokens", async () => {
  const world = createWardedWorld();
  const models = await serveModels(() => run.until("one "));
  world.setPolicy({
    credentials: models.credentials,
    prices: { "*": { input: 100, output: 100 }, "sm*": { input: 2, output: 10, cache_read: 1 } },
  });
  const run = world.beginAgent(
    `${CHAT} for await (const part of (await chat({ stream: true })).body) process.stdout.write(part);`,
    models,
  );
  const { stdout, stderr } = await run.done;
  expect(stdout).toMatch(/"one ".*"two".*\[DONE\]\n\n$/s);
  expect(stdout).not.toContain("usage");
  expect(stderr).toContain("1 call, 120 tokens");

  const [intent, outcome] = (await world.entries()).filter(({ model }) => model);
  expect(intent.record).toMatchObject({
    type: "chat",
    reasoning: { model: "small", prompt_hash: expect.stringMatching(/^\w{64}$/) },
  });
  expect(outcome).toMatchObject({
    usage: { input: 100, output: 20, cacheRead: 40, cost: 0.00036 },
    record: { parent_id: intent.record.id },
  });
  expect(outcome.record.execution.duration_ms).toBeGreaterThan(0);
  expect(world.stored("violet-harbour")).toEqual([]);
});

test("prompts are kept on request", async () => {
  const models = await serveModels();
  const world = createWardedWorld({ credentials: models.credentials, record: { prompts: true } });
  await world.agent(`${CHAT} await (await chat()).text();`, models);
  expect(await world.operate("log", "--verbose")).toMatch(/prompt .*violet-harbour/);
});

test.each([
  [{ budgets: { tokens: 200 } }, "budgets.tokens", 2],
  [{ budgets: { cost: 0.01 }, prices: { small: { input: 100, output: 100 } } }, "budgets.cost", 1],
  [{ budgets: { cost: 5 }, prices: { large: { input: 1, output: 1 } } }, "has no price", 0],
])("%j stops model calls", async (policy, message, passed) => {
  const models = await serveModels();
  const world = createWardedWorld({ ...policy, credentials: models.credentials });
  const { stdout, stderr } = await world.agent(
    `${CHAT} for (;;) { const answer = await chat(); const { error } = await answer.json(); if (error) { say([answer.status, error.message]); break; } }`,
    models,
  );
  expect(said(stdout)).toEqual([[403, expect.stringContaining(message)]]);
  expect(stderr).toContain("refused  1 call of lorica__model");
  expect(models.requests).toHaveLength(passed);
});

test("calls at once cannot all spend the same budget, and hanging up is not free", async () => {
  const models = await serveModels(() => new Promise(() => {}));
  const world = createWardedWorld({ budgets: { tokens: 1000 }, credentials: models.credentials });
  const { stdout } = await world.agent(
    `${CHAT} const answers = await Promise.all([1, 2, 3, 4].map(() => chat({ stream: true, max_tokens: 600 })));
     say(answers.map(({ status }) => status).sort());
     for (const answer of answers) await answer.body.cancel();
     await sleep(300); say((await chat()).status);`,
    models,
  );
  expect(said(stdout)).toEqual([[200, 200, 429, 429], 200]);
  const outcomes = (await world.entries()).filter(({ kind }) => kind === "outcome");
  const seen = { estimated: true, input: expect.toSatisfy((tokens) => tokens > 0), output: 1 };
  expect(outcomes.slice(0, 2)).toMatchObject(
    Array(2).fill({ usage: seen, record: { outcome: { status: "cancelled" } } }),
  );
});

test("L3 cuts a model call that is under way", async () => {
  const models = await serveModels(() => new Promise(() => {}));
  const world = createWardedWorld({ credentials: models.credentials });
  const run = world.beginAgent(
    `${CHAT} const answer = await chat({ stream: true }); say("open"); await answer.text().catch(() => say("cut")); say((await chat()).status);`,
    models,
  );
  await run.until("open");
  const closed = once(models.requests[0].socket, "close");
  await world.operate("contain", "3");
  await closed;
  expect(said((await run.done).stdout)).toEqual(["open", "cut", 403]);
});

test("a missing key is named before anything starts", async () => {
  const world = createWardedWorld({ credentials: { openai: { kind: "openai" } } });
  expect(await world.sh("echo ran")).toMatchObject({
    code: 125,
    stdout: "",
    stderr: expect.stringContaining("OPENAI_API_KEY, which is not set"),
  });
});
