import { expect, onTestFinished, test, vi } from "vitest";
import { LocalBackend } from "../../../src/ui/console/local/backend.js";
import { serveConsole } from "../../../src/ui/console/loopback.js";
import { writeChain } from "../../ledger/chains.js";
import { createWorld } from "../../support/world.js";
import { openConsole } from "./support.js";

const tokenIn = (link: string) => link.split("#token=")[1];

test("the page is public, but the API needs the key for which a link's token is exchanged, once", async () => {
  const { server, origin, send } = await openConsole(createWorld());
  expect(await send("/")).toMatchObject({
    status: 200,
    headers: {
      "content-security-policy": expect.stringMatching(/^default-src 'none'.*frame-ancestors 'none'/),
      "cache-control": "no-store",
    },
  });
  const locked = { status: 401, text: expect.stringContaining("CONSOLE_LOCKED") };
  const token = tokenIn(server.newLink());
  expect(await send("/api/overview")).toMatchObject(locked);
  expect(await send("/api/overview", { authorization: `Bearer ${token}` })).toMatchObject(locked);
  expect(await send("/enter", { origin }, "not a token")).toMatchObject(locked);

  const entered = await send("/enter", { origin }, token);
  expect(entered.headers).not.toHaveProperty("set-cookie");
  const authorization = `Bearer ${JSON.parse(entered.text)}`;
  expect(await send("/api/overview", { authorization })).toMatchObject({ status: 200 });
  expect(await send("/enter", { origin }, token)).toMatchObject(locked);
  expect(await send("/enter", { origin }, tokenIn(server.newSameUserLink()))).toMatchObject({ status: 200 });
});

test("a link expires after ten minutes, and a key does not", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const { server, origin, send, get } = await openConsole(createWorld());
  const [first, second] = [server.newLink(), server.newLink()].map(tokenIn);
  vi.advanceTimersByTime(599_000);
  expect(await send("/enter", { origin }, first)).toMatchObject({ status: 200 });
  vi.advanceTimersByTime(2000);
  expect(await send("/enter", { origin }, second)).toMatchObject({ status: 401 });
  expect(await get("/overview")).toMatchObject({ scope: "local" });
});

test("a request from another origin or for another host name is refused, even with the key", async () => {
  const world = createWorld();
  await writeChain(world, "a");
  const { server, origin, authorization, send, get } = await openConsole(world);
  const refused = { status: 403, text: expect.stringContaining("CONSOLE_REFUSED") };
  const token = tokenIn(server.newLink());
  for (const headers of [
    {},
    { origin: "null" },
    { origin: "https://example.test" },
    { origin: `${origin}0` },
  ]) {
    expect(await send("/api/agents/a/level", { authorization, ...headers }, '{"level":4}')).toMatchObject(
      refused,
    );
    expect(await send("/enter", headers, token)).toMatchObject(refused);
  }
  expect(await send("/api/overview", { authorization, origin: "https://example.test" })).toMatchObject(
    refused,
  );
  expect((await get("/overview")).agents).toMatchObject([{ level: 0 }]);
  expect(await send("/enter", { origin }, token)).toMatchObject({ status: 200 });

  const statusFor = async (host: string) => (await send("/api/overview", { authorization, host })).status;
  expect(await statusFor("example.test")).toBe(421);
  expect(await statusFor("localhost.example.test:7700")).toBe(421);
  expect(await statusFor("localhost:7700")).toBe(200);
});

test("each kind of bad request has its own error code, and changes nothing", async () => {
  const world = createWorld();
  await writeChain(world, "a");
  const { origin, authorization, send, get, post } = await openConsole(world);
  for (const [path, code] of [
    ["/agents/b/history", "NOT_FOUND"],
    ["/agents/..%2Fagents%2Fa/history", "NOT_FOUND"],
    ["/agents/a/runs/night", "RUN_UNKNOWN"],
    ["/agents/a/records/4", "RECORD_UNKNOWN"],
    ["/agents/a/records/-1", "RECORD_UNKNOWN"],
    ["/agents/a/records/first", "REQUEST_INVALID"],
    ["/agents/a/rows?show=secrets", "REQUEST_INVALID"],
  ])
    await expect(get(path), path).rejects.toMatchObject({ status: 400, code });
  await expect(post("/agents/a/level", { level: 6 })).rejects.toMatchObject({ code: "REQUEST_INVALID" });

  const order = (body: string) => send("/api/agents/a/level", { authorization, origin }, body);
  const failed = (code: string) => ({ status: 400, text: expect.stringContaining(code) });
  expect(await order("{")).toMatchObject(failed("REQUEST_INVALID"));
  expect(await order(JSON.stringify({ level: 4, padding: "x".repeat(17_000) }))).toMatchObject(
    failed("REQUEST_TOO_LARGE"),
  );
  expect((await get("/overview")).agents).toMatchObject([{ name: "a", level: 0, size: 4 }]);
});

test("a port that is in use is reported", async () => {
  const world = createWorld();
  const { port } = new URL((await openConsole(world)).origin);
  await expect(serveConsole(new LocalBackend(world.home), Number(port))).rejects.toMatchObject({
    code: "PORT_UNAVAILABLE",
  });
});
