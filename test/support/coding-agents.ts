import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { watch } from "./confined.js";
import { PEERS } from "./peers.js";
import { type Step, scriptTurns } from "./turns.js";
import { createWardedWorld } from "./warded.js";
import { CLI, finished, type Options } from "./world.js";

const VENDORS = [
  "api.anthropic.com",
  "platform.claude.com",
  "api.openai.com",
  "generativelanguage.googleapis.com",
  "chatgpt.com",
  "auth.openai.com",
];
const FORWARDER = `
  const net = require("node:net");
  for (const port of [80, 443])
    net.createServer((from) => {
      const to = net.connect(process.argv[1] + port).on("error", () => from.destroy());
      from.on("error", () => to.destroy()).pipe(to).pipe(from);
    }).listen(port, "127.0.0.1", () => console.log("listening", port));
`;

export const KEY = "sk-made-up-0123456789abcdefABCDEF";
export const NO_REMOVING =
  'forbid(principal, action == Action::"Bash", resource) when { context.args.command like "*rm *" };';

function tokenOf(generation: number, seconds: number) {
  const part = (fields: object) => Buffer.from(JSON.stringify(fields)).toString("base64url");
  return `${part({ alg: "none" })}.${part({ generation, exp: Math.floor(Date.now() / 1000) + seconds })}.made-up`;
}

/** A vendor's login server: each refresh token works once, and only the newest access token is valid. */
function scriptLogin() {
  const login = {
    generation: 0,
    access: tokenOf(0, 3600),
    refresh: "made-up-refresh-0",
    isRevoked: false,
    requests: [] as object[],
    async renew(request: IncomingMessage, response: ServerResponse) {
      const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
      login.requests.push({ url: `${request.headers.host}${request.url}`, ...body });
      if (body.refresh_token !== login.refresh)
        return void response.writeHead(400).end('{"error":"invalid_grant"}');
      const generation = ++login.generation;
      Object.assign(login, {
        access: tokenOf(generation, 3600),
        refresh: `made-up-refresh-${generation}`,
        isRevoked: false,
      });
      response.setHeader("content-type", "application/json");
      response.end(
        JSON.stringify({
          access_token: login.access,
          refresh_token: login.refresh,
          expires_in: 3600,
          scope: "user:inference",
        }),
      );
    },
  };
  return login;
}

/**
 * Real coding agents, with a home of their own, in a network namespace that has only the loopback.
 * There the vendors' names lead to scripted servers in this process.
 */
export async function createAgentWorld(constitution: object = {}) {
  const world = createWardedWorld(constitution);
  await world.repository();
  const turns = scriptTurns();
  const login = scriptLogin();
  const requests: IncomingMessage[] = [];
  /** `documents` holds the answers to requests other than a model's turn, by their paths. */
  const vendor = { beforeAnswer: async () => {}, documents: new Map<string, object>() };
  async function answer(request: IncomingMessage, response: ServerResponse) {
    if (request.url?.endsWith("/oauth/token")) return login.renew(request, response);
    const { authorization, "x-api-key": anthropic, "x-goog-api-key": google } = request.headers;
    const given = anthropic ?? google ?? authorization?.replace("Bearer ", "");
    if (given !== KEY && (given !== login.access || login.isRevoked))
      return void response.writeHead(401).end("{}");
    requests.push(request);
    await vendor.beforeAnswer();
    const document = vendor.documents.get(request.url ?? "");
    if (!document) return turns.answer(request, response);
    await request.toArray();
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(document));
  }

  const at = (name: string) => join(world.root, name);
  const names = VENDORS.map((name) => `DNS:${name}`).join(",");
  await world.outside(
    `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=${names}`,
    { cwd: world.root },
  );
  const tls = { key: readFileSync(at("key.pem")), cert: readFileSync(at("cert.pem")) };
  for (const [port, server] of [
    [80, createServer(answer)],
    [443, createTlsServer(tls, answer)],
  ] as const) {
    await once(server.listen(at(`port${port}`)), "listening");
    onTestFinished(() => void server.close());
  }
  world.write(at("hosts"), `127.0.0.1 localhost ${VENDORS.join(" ")}\n`);
  const setup = `mount --bind ${at("hosts")} /etc/hosts; ip link set lo up; exec node -e "$0" ${at("port")}`;
  const network = watch(
    world.start("unshare", ["--map-root-user", "--mount", "--net", "sh", "-ec", setup, FORWARDER]),
  );
  await network.until("listening 443");

  const env = {
    PATH: [join(PEERS, "agents/node_modules/.bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    NODE_EXTRA_CA_CERTS: at("cert.pem"),
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    SHELL: "/bin/bash",
    TERM: "xterm-256color",
  };
  const enter = [
    "--target",
    String(network.child.pid),
    "--user",
    "--mount",
    "--net",
    "--preserve-credentials",
  ];
  const launch = (command: string[], options: Options = {}) =>
    world.start("nsenter", [...enter, "env", "-C", world.workspace, ...command], {
      env: { ...env, ...options.env },
    });
  function complete(command: string[], options: Options = {}) {
    const child = launch(command, options);
    child.stdin.end(options.input);
    return finished(child);
  }
  const confined = (command: string[], flags: string[] = []) => [
    process.execPath,
    CLI,
    "run",
    "--policy",
    world.policy,
    ...flags,
    "--",
    ...command,
  ];

  return {
    ...world,
    ...turns,
    login,
    requests,
    vendor,
    launch,
    complete,
    confined,
    /** Runs a turn that must succeed. */
    async turn(command: string[], steps: Step[], options?: Options) {
      turns.play(...steps);
      const result = await complete(command, options);
      expect(result, result.stderr).toMatchObject({
        code: 0,
        stdout: expect.stringContaining(String(steps.at(-1))),
      });
      return result;
    },
    /** The status with which each of the host's own tool calls ended. */
    endings: async () =>
      (await world.entries()).flatMap(({ hostCall, kind, record }) =>
        hostCall && kind === "outcome" ? record.outcome.status : [],
      ),
    /** The host's own tool calls, as "KIND TOOL". */
    calls: async () =>
      (await world.entries()).flatMap(({ hostCall, kind, tool }) => (hostCall ? `${kind} ${tool}` : [])),
  };
}

export type AgentWorld = Awaited<ReturnType<typeof createAgentWorld>>;
