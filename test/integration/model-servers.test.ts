// The real llama.cpp server and the real Ollama, with SmolLM2-135M-Instruct. Each token costs CPU, so answers are short.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";

import { actionSchema, type GenerateOptions, generateJson } from "../../src/schema/public.js";
import { TOOL_POLICY, TOOLS, underPolicy } from "../schema/example-tools.js";
import { completion, scriptedServer } from "../schema/scripted-server.js";
import { PEERS, SHARED_DATA } from "../support/peers.js";

const SERVERS = join(PEERS, "servers");
const KEY = "a-key-that-is-private";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

const LLAMA = {
  server: "llama.cpp" as const,
  options: { key: KEY },
  health: "/health",
  start: (port: number, HOME: string) =>
    spawn(
      join(SERVERS, "llama.cpp/bin/llama-server"),
      [
        ...["--model", join(SERVERS, "smol.gguf"), "--port", `${port}`, "--api-key", KEY, "--offline"],
        ...["--threads", "1", "--ctx-size", "1024", "--parallel", "1", "--no-warmup"],
      ],
      { env: { HOME }, stdio: "ignore" },
    ),
};

const OLLAMA = {
  server: "ollama" as const,
  options: { model: "smol", extra: { options: { num_thread: 1, num_ctx: 1024 } } },
  health: "/",
  start: (port: number, HOME: string) =>
    spawn(join(SERVERS, "ollama/bin/ollama"), ["serve"], {
      env: {
        HOME,
        OLLAMA_HOST: `127.0.0.1:${port}`,
        OLLAMA_MODELS: join(SERVERS, "models"),
        OLLAMA_NO_CLOUD: "1",
        OLLAMA_CONTEXT_LENGTH: "256", // A small default, so that a prompt longer than it is quick to read.
      },
      stdio: "ignore",
    }),
};

describe.each([LLAMA, OLLAMA])("$server", ({ server, options, health, start }) => {
  const home = mkdtempSync(join(tmpdir(), "lorica-"));
  let child: ChildProcess;
  let url: string;
  const ask = (more: Pick<GenerateOptions, "schema" | "prompt"> & Partial<GenerateOptions>) =>
    generateJson({ server, url, temperature: 0, maxTokens: 48, ...options, ...more });

  beforeAll(async () => {
    const port = await freePort();
    [child, url] = [start(port, home), `http://127.0.0.1:${port}`];
    await vi.waitFor(async () => expect((await fetch(url + health)).status).toBe(200), {
      timeout: 60_000,
      interval: 200,
    });
  });

  afterAll(async () => {
    if (child.kill()) await once(child, "exit");
    rmSync(home, { recursive: true });
  });

  test("each tool can be called, the one with no arguments too, and a denied one cannot", async () => {
    const { schema } = await actionSchema(TOOLS, underPolicy({ tools: TOOL_POLICY }));
    const call = async (name: string) =>
      (await ask({ schema, attempts: 1, prompt: `Repeat this: {"name": "${name}", "arguments": {}}` })).value;
    expect(await call("status")).toEqual({ name: "status", arguments: {} });
    expect(await call("deploy")).toEqual({ name: "deploy", arguments: { to: "staging" } });
    expect(await call("wait")).toEqual({ name: "wait", arguments: { seconds: expect.any(Number) } });
    expect(await call("wipe")).toMatchObject({ name: expect.stringMatching(/^(status|deploy|wait)$/) });
  });

  test("what its grammar lets through is caught, and asked for again", async () => {
    const schema = { enum: ["Paris", "Rome"], not: { type: "string" } };
    await expect(ask({ schema, prompt: "Name a city.", attempts: 2 })).rejects.toMatchObject({
      code: "ANSWER_INVALID",
      message: expect.stringContaining("answer 2 of 2 cannot be used: the value must NOT be valid"),
    });
  });

  test("it holds to a schema that, as written, it would ignore, reject or crash on", async () => {
    const properties = {
      code: { type: "string", pattern: "^(?:\\d{2})$" },
      note: { type: "string", pattern: "^(?=.|$).*$", maxLength: 2 },
      $ref: true,
    };
    const schema = { type: "object", properties, required: ["code", "note"] };
    const { value } = await ask({ schema, prompt: 'Repeat this: {"code": "ab", "note": "x"}', attempts: 1 });
    expect(value).toMatchObject({ code: expect.stringMatching(/^\d\d$/) });
  });

  test("an answer that is cut off is reported, with its tokens", async () => {
    const schema = { type: "string", minLength: 200 };
    await expect(ask({ schema, prompt: "Hello", maxTokens: 3, attempts: 1 })).rejects.toMatchObject({
      code: "ANSWER_CUT_OFF",
      usage: { input: expect.toSatisfy((count) => count > 0), output: 3 },
    });
  });

  test("a prompt that is longer than the default context is read whole or refused, and never cut", async () => {
    const words = (count: number) => ({ schema: { type: "boolean" }, prompt: "word ".repeat(count) });
    await expect(ask(words(1500))).rejects.toMatchObject({
      code: "SERVER_REJECTED",
      message: expect.stringContaining("context"),
    });
    const { usage } = await ask({ ...words(300), extra: { options: { num_thread: 1 } } });
    expect(usage.input).toBeGreaterThan(300);
  });

  test("a wrong key or model is reported", async () => {
    await expect(ask({ schema: true, prompt: "Hello", key: "wrong", model: "absent" })).rejects.toMatchObject(
      {
        code: "SERVER_REJECTED",
        status: server === "ollama" ? 404 : 401,
      },
    );
  });
});

test("what goes to OpenAI as strict, its own SDK takes for strict as it is", async () => {
  const { toStrictJsonSchema } = createRequire(join(PEERS, "node/"))("openai/lib/transform");
  const lines = readFileSync(join(SHARED_DATA, "maskbench/maskbench-sample.jsonl"), "utf8")
    .trim()
    .split("\n");
  const { schema: actions } = await actionSchema(TOOLS, underPolicy({ tools: TOOL_POLICY }));
  const { url, requests } = await scriptedServer(completion(null, "stop", "no"));
  for (const schema of [
    actions,
    ...lines.filter((_, index) => index % 6 === 0).map((line) => JSON.parse(line).schema),
  ])
    await expect(generateJson({ server: "openai", url, model: "m", schema, prompt: "" })).rejects.toThrow(
      "refused: no",
    );
  const forms = requests.map(({ body }) => body.response_format.json_schema);
  const strict = forms.filter((form) => form.strict);
  expect(forms[0].strict).toBe(true);
  expect(strict.length).toBeGreaterThan(forms.length / 2);
  for (const { schema } of strict) expect(toStrictJsonSchema(schema)).toEqual(schema);
});
