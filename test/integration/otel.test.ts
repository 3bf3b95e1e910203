// Judged by OpenTelemetry's own protobuf definitions and names, from its Python packages.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listen } from "../support/confined.js";
import { PEERS, PYTHON } from "../support/peers.js";
import { createWorld } from "../support/world.js";
import { AGENT, createWorkedWorld, exported, ledgerOf, serveCollector } from "../ui/otel/support.js";

const IMPORTS = `
import base64, json, re, sys
from google.protobuf.json_format import MessageToJson, Parse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest as metrics
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest as traces
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse as response
`;
// OTLP's JSON differs from protobuf's in that its ids are hex.
const DECODE_BOTH = `
kind, given = globals()[sys.argv[1]], json.load(sys.stdin)
text = re.sub(r'(?<=Id":")[0-9a-f]+', lambda id: base64.b64encode(bytes.fromhex(id[0])).decode(), given["json"])
print("[", MessageToJson(kind.FromString(bytes.fromhex(given["binary"]))), ",", MessageToJson(Parse(text, kind())), "]")
`;
const NAMES = `
from opentelemetry.semconv._incubating.attributes import error_attributes, gen_ai_attributes, process_attributes, server_attributes
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics
modules = error_attributes, gen_ai_attributes, process_attributes, server_attributes, gen_ai_metrics
print(json.dumps([value for module in modules for name, value in vars(module).items() if name.isupper()]))
`;

function python(script: string, input = "", ...args: string[]) {
  const env = { PYTHONPATH: join(PEERS, "otel") };
  return execFileSync(PYTHON, ["-c", IMPORTS + script, ...args], { env, input });
}

test("both encodings decode to the same traces and metrics, under the conventions' names", async () => {
  const [world, collector] = [await createWorkedWorld(), await serveCollector()];
  await world.work();
  const until = ["--until", new Date().toISOString()]; // The time of the metrics, too.
  await exported(world, [...until, "--endpoint", collector.url]);
  const { stdout, spans, points } = await exported(world, until);

  expect(collector.received.map(({ path }) => path)).toEqual(["/v1/traces", "/v1/metrics"]);
  const [traces, metrics] = collector.received.map(({ path, body }, index) => {
    const input = JSON.stringify({ binary: body.toString("hex"), json: stdout.split("\n")[index] });
    const [binary, json] = JSON.parse(String(python(DECODE_BOTH, input, path.slice(4))));
    expect(binary).toEqual(json);
    return binary;
  });
  expect(traces.resourceSpans[0].scopeSpans[0].spans).toMatchObject([
    { name: "execute_tool note", kind: "SPAN_KIND_INTERNAL" },
    { name: "execute_tool wipe", status: { code: "STATUS_CODE_ERROR" } },
    { name: "chat small", kind: "SPAN_KIND_CLIENT" },
    { name: "refusals", events: [{ name: "lorica.refusal" }] },
    { name: "invoke_agent clerk" },
  ]);
  expect(metrics.resourceMetrics[0].scopeMetrics[0].metrics[0].histogram.aggregationTemporality).toBe(
    "AGGREGATION_TEMPORALITY_CUMULATIVE",
  );

  const known = JSON.parse(String(python(NAMES)));
  const keys = [...spans, ...spans[3].events, ...points]
    .flatMap(Object.keys)
    .filter((key) => key.includes("."));
  const names = new Set([...keys, ...points.map(({ name }) => name)]);
  // These two were added to the conventions after they left this package.
  expect([...names].filter((name) => !name.startsWith("lorica.") && !known.includes(name))).toEqual([
    "gen_ai.execute_tool.duration",
    "gen_ai.invoke_agent.duration",
  ]);
  expect(await world.operate("verify", "--agent", "clerk")).toContain("PASS");
});

test("over mutual TLS, a partial success in protobuf is understood", async () => {
  const world = createWorld();
  await (await ledgerOf(world)).append({ outcome: { status: "success" } });
  const make =
    "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  expect(await world.exec("openssl", make.split(" "))).toMatchObject({ code: 0 });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(world.workspace, name)));
  const answer = python(
    `sys.stdout.buffer.write(response(partial_success={"rejected_spans": 1, "error_message": "too old"}).SerializeToString())`,
  );
  const server = createServer({ key, cert, ca: cert, requestCert: true }, (_, response) => {
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end(answer);
  });
  const command = ["otel", "--endpoint", `https://127.0.0.1:${await listen(server)}`];
  expect(await world.lorica(command, AGENT)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("OTEL_EXPORTER_OTLP_CERTIFICATE"),
  });
  const env = {
    ...AGENT.env,
    OTEL_EXPORTER_OTLP_CERTIFICATE: "cert",
    OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: "cert",
    OTEL_EXPORTER_OTLP_CLIENT_KEY: "key",
  };
  expect(await world.lorica(command, { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("rejected 1 of the traces: too old"),
  });
});
