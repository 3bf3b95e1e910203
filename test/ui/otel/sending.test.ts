import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, watch } from "../../support/confined.js";
import { CLI, createWorld, type Options } from "../../support/world.js";
import { AGENT, exported, ledgerOf, read, serveCollector } from "./support.js";

const AS_JSON = { OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };

async function createWorldWithCall() {
  const world = createWorld();
  const call = (await ledgerOf(world)).audit({ type: "tool", trigger: { source: "note" } }, () => {});
  await call();
  const otel = (flags: string[], env?: Options["env"]) =>
    world.lorica(["otel", ...flags], { env: { ...AGENT.env, ...env } });
  return { ...world, call, otel };
}

test("the standard variables say where and how to send, and --out overrides them", async () => {
  const [world, collector] = [await createWorldWithCall(), await serveCollector()];
  const env = {
    ...AS_JSON,
    OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.url}/base/`,
    OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${collector.url}/numbers`,
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Basic%20YQ==, team = blue",
    OTEL_EXPORTER_OTLP_TRACES_COMPRESSION: "gzip",
    OTEL_RESOURCE_ATTRIBUTES: "service.name=other,site=a%2Cb",
    OTEL_SERVICE_NAME: "shop",
  };
  await exported(world, ["--out", "kept.jsonl"], env);
  expect(collector.received).toEqual([]);

  const { stdout, stderr } = await exported(world, [], env);
  expect([stdout, stderr]).toEqual(["", `Sent 1 span and 1 metric of agent clerk to ${collector.host}.\n`]);
  expect(collector.received).toMatchObject([
    {
      path: "/base/v1/traces",
      headers: { authorization: "Basic YQ==", team: "blue", "content-encoding": "gzip" },
    },
    { path: "/numbers" },
  ]);
  const [traces] = collector.read().requests;
  expect(traces).toEqual(read(readFileSync(join(world.workspace, "kept.jsonl"), "utf8")).requests[0]);
  expect(traces.resourceSpans[0].resource.attributes).toEqual([
    { key: "service.name", value: { stringValue: "shop" } },
    { key: "site", value: { stringValue: "a,b" } },
  ]);

  await exported(world, ["--endpoint", collector.url], { ...env, OTEL_METRICS_EXPORTER: "none" });
  expect(collector.received.slice(2)).toMatchObject([{ path: "/v1/traces" }]);
});

test("a bad setting is named, and a key in it is not shown", async () => {
  const [world, collector] = [await createWorldWithCall(), await serveCollector()];
  for (const [name, value] of [
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "hush.test:4318"],
    ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"],
    ["OTEL_EXPORTER_OTLP_HEADERS", "Bearer hush"],
    ["OTEL_EXPORTER_OTLP_HEADERS", "key=hush%0Amore"],
    ["OTEL_EXPORTER_OTLP_TIMEOUT", "10s"],
  ] as const) {
    const { code, stderr } = await world.otel([], {
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      [name]: value,
    });
    expect([code, stderr.includes(name), stderr.includes("hush")], stderr).toEqual([2, true, false]);
  }
  expect(collector.received).toEqual([]);
});

test("a busy or silent collector is tried again, and one that refuses or redirects is not", async () => {
  const world = await createWorldWithCall();
  const busy = await serveCollector((response, earlier) => {
    if (earlier === 0) response.writeHead(429, { "retry-after": "0" }).end();
    else if (earlier > 1) response.end();
  });
  await exported(world, ["--endpoint", busy.url], { OTEL_EXPORTER_OTLP_TRACES_TIMEOUT: "1000" });
  expect(busy.received[2]).toEqual(busy.received[0]);
  expect(busy.received.at(-1)?.path).toBe("/v1/metrics");

  for (const status of [401, 307]) {
    const refusing = await serveCollector((response) =>
      response.writeHead(status, { location: "/other" }).end(),
    );
    const { code, stderr } = await world.otel(["--endpoint", `${refusing.url}/hush`]);
    expect([code, refusing.received.length]).toEqual([2, 1]);
    expect(stderr).toContain(`${refusing.host} did not accept the traces: it answered with HTTP ${status}`);
    expect(stderr).not.toContain("hush");
  }
});

test("what a collector rejects is reported, as text, and fails the command", async () => {
  const partialSuccess = { rejectedSpans: "1", errorMessage: "too old\u001b[2J" };
  const collector = await serveCollector((response, earlier) =>
    response.end(JSON.stringify(earlier === 0 ? { partialSuccess } : {})),
  );
  const result = await (await createWorldWithCall()).otel(["--endpoint", collector.url], AS_JSON);
  expect(result).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("rejected 1 of the traces: too old\\u001b"),
  });
  expect(collector.received).toHaveLength(2);
});

test("a collector that is down ends one export, while --follow outlasts it and loses nothing", async () => {
  const world = await createWorldWithCall();
  let isDown = true;
  const collector = await serveCollector((response) => {
    if (!isDown) return response.end();
    collector.received.pop();
    return response.destroy();
  });
  const env = {
    ...AGENT.env,
    ...AS_JSON,
    OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: "delta",
    OTEL_METRIC_EXPORT_INTERVAL: "1",
  };
  const live = watch(
    world.start(process.execPath, [CLI, "otel", "--follow", "--endpoint", collector.url], { env }),
  );
  expect(await world.otel(["--endpoint", collector.url])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("nothing is lost"),
  });
  isDown = false;
  await eventually(() => expect(collector.read().points).toHaveLength(1));
  await world.call();
  live.child.kill("SIGTERM");
  expect(await live.done).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("trying until it answers"),
  });
  const { spans, points } = collector.read();
  expect(spans).toEqual((await exported(world)).spans);
  expect(points).toMatchObject([{ count: "1" }, { count: "1", startTimeUnixNano: points[0].timeUnixNano }]);
});
