import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";
import { openLedger } from "../../../src/ledger/open.js";
import { serveModels } from "../../support/models.js";
import { createWardedWorld, serve } from "../../support/warded.js";
import type { Options, World } from "../../support/world.js";

export const AGENT = { env: { LORICA_AGENT: "clerk" } };
export const PRIVATE = "violet-harbour";

type KeyValues = { key: string; value: object }[];

function plain(attributes: KeyValues) {
  return Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
}

function requestsIn(text: string) {
  return text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** The spans and data points in OTLP JSON Lines, with their attributes as members. */
export function read(text: string) {
  const requests = requestsIn(text);
  const flat = (item: { attributes: KeyValues }) => ({ ...item, ...plain(item.attributes) });
  return {
    requests,
    spans: requests
      .flatMap((request) => request.resourceSpans?.[0].scopeSpans[0].spans ?? [])
      .map((span) => ({ ...flat(span), events: span.events?.map(flat) })),
    points: requests
      .flatMap((request) => request.resourceMetrics?.[0].scopeMetrics[0].metrics ?? [])
      .flatMap(({ name, sum, histogram }) =>
        (sum ?? histogram).dataPoints.map((point: { attributes: KeyValues }) => ({ name, ...flat(point) })),
      ),
  };
}

export async function exported(world: World, flags: string[] = [], env: Options["env"] = {}) {
  const result = await world.lorica(["otel", ...flags], { env: { ...AGENT.env, ...env } });
  expect(result, result.stderr).toMatchObject({ code: 0 });
  return { ...result, ...read(result.stdout) };
}

export async function ledgerOf({ home }: World) {
  const ledger = await openLedger({ home, agent: "clerk" });
  onTestFinished(() => ledger.close());
  return ledger;
}

/** Keeps what it is sent. It is no judge of OTLP: the integration test asks OpenTelemetry's own decoder. */
export async function serveCollector(
  answer: (response: ServerResponse, earlier: number) => unknown = (response) => response.end(),
) {
  const received: { path: string; headers: IncomingHttpHeaders; body: Buffer }[] = [];
  const server = await serve(async (request, response) => {
    const { url: path = "", headers } = request;
    const body = Buffer.concat(await request.toArray());
    received.push({ path, headers, body: headers["content-encoding"] ? gunzipSync(body) : body });
    answer(response, received.length - 1);
  });
  return { ...server, received, read: () => read(received.map(({ body }) => body).join("\n")) };
}

/** A confined agent with a call that is allowed, one that is refused, a model call and a refused connection. */
export async function createWorkedWorld() {
  const [models, forbidden] = [await serveModels(), await serve()];
  const world = createWardedWorld({
    tools: { allow: ["note"], deny: ["wipe"] },
    credentials: models.credentials,
    record: { prompts: true },
  });
  const script = `const warden = await connectWarden(), text = ${JSON.stringify(PRIVATE)};
    await warden.act({ tool: "note", reason: text, arguments: { text } }, () => text);
    await warden.propose({ tool: "wipe", arguments: { text } });
    const body = JSON.stringify({ model: "small", messages: [text] });
    await (await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body })).text();
    await fetch("${forbidden.url}").catch(() => {});
    warden.close();`;
  const work = async () =>
    expect(await world.agent(script, { env: { ...models.env, ...AGENT.env } })).toMatchObject({ code: 0 });
  return { ...world, work };
}
