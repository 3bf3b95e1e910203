// The console's HTTP routes: the page, its assets and the JSON API. Authentication is left to the caller.
import { readFile } from "node:fs/promises";
import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { z } from "zod";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { stringifyExact } from "../../base/exact-json.js";
import { builtFile } from "../../base/installation.js";
import { redactText } from "../../base/secrets.js";
import { decode } from "../../record/decode.js";
import type { ChainQuery, ConsoleBackend } from "./backend.js";
import { readRunChanges } from "./changes.js";
import { LocalBackend } from "./local/backend.js";
import { readRunHistory, readRunSummary } from "./runs.js";
import { readRecordDetail, readTimelineRows, TIMELINE_FILTERS } from "./timeline.js";

const BODY_BYTES_MAX = 16 << 10;
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};
const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Lorica</title><link rel="icon" href="data:,"><link rel="stylesheet" href="console.css">
<body><noscript>The console needs scripts. In a terminal: lorica status --all</noscript><script src="console.js"></script>`;

/** An operator's note or reason. It is sealed in the ledger permanently, so secrets are redacted first. */
const OPERATOR_NOTE = z
  .string()
  .max(500)
  .default("")
  .transform((text) => redactText(text, []).slice(0, 500).toWellFormed());
const POSITION = z.coerce.number().int().min(-1);
const TIMELINE_QUERY = z.object({
  run: z.string().optional(),
  show: z.enum(["all", "calls", "refusals"]).default("all"),
  from: POSITION.default(0),
});
const ANSWER_BODY = z.object({
  act: z.enum(["approve", "deny"]),
  scope: z.enum(["call", "run"]),
  note: OPERATOR_NOTE,
  unseen: z.boolean(),
});
const LEVEL_BODY = z.object({ level: z.literal([0, 1, 2, 3, 4, 5]), reason: OPERATOR_NOTE });
const DRAFT_ID = z.guid();
const FILE_POSITION = z.number().int().min(0);
const FILE_RANGES = z.array(z.tuple([FILE_POSITION, FILE_POSITION]));
const LISTING_QUERY = z.object({
  fingerprint: z.string(),
  group: z.enum(["changed", "protected", "ignored"]),
  position: z.coerce.number().pipe(FILE_POSITION),
});
/** It is strict, because a misspelled `picked` would otherwise apply the whole draft. */
const APPLY_BODY = z.strictObject({
  fingerprint: z.string(),
  dryRun: z.boolean(),
  picked: z
    .object({ changed: FILE_RANGES, ignored: FILE_RANGES, protected: z.array(FILE_POSITION) })
    .optional(),
  branch: z.string().min(1).max(200).optional(),
  ignored: z.boolean().optional(),
  force: z.boolean().optional(),
});
const STAMP_BODY = z.object({ stamp: z.string() });

type ConsoleEnv = { Bindings: HttpBindings; Variables: { backend: ConsoleBackend } };
type ConsoleApp = Hono<ConsoleEnv>;

interface ConsoleOptions {
  readonly scheme: "http" | "https";
  /**
   * Authenticates a request, and returns the backend that serves it. Throws if the caller may not use the
   * API.
   */
  backendFor(env: HttpBindings): ConsoleBackend;
}

/**
 * Builds the console's app. Another site cannot make a browser act through it: any request with a foreign
 * `Origin` is refused, and so is any request other than a GET that has no `Origin`.
 */
export function createConsole({ scheme, backendFor }: ConsoleOptions): ConsoleApp {
  const app: ConsoleApp = new Hono();
  app.use(
    async ({ req: request, header }, next) => {
      for (const [name, value] of Object.entries(HEADERS)) header(name, value);
      const origin = request.header("origin") ?? (request.method === "GET" ? undefined : "none");
      if (origin !== undefined && origin !== `${scheme}://${request.header("host")}`)
        throw new LoricaError("CONSOLE_REFUSED", "that request did not come from the console's own page");
      await next();
    },
    bodyLimit({
      maxSize: BODY_BYTES_MAX,
      onError: () => {
        throw new LoricaError("REQUEST_TOO_LARGE", `a request may have at most ${BODY_BYTES_MAX} bytes`);
      },
    }),
  );
  app.get("/", (context) => context.html(PAGE));
  for (const [name, type] of [
    ["console.js", "text/javascript"],
    ["console.css", "text/css"],
  ] as const)
    app.get(`/${name}`, async (context) =>
      context.body(await readFile(builtFile(`web/${name}`), "utf8"), 200, {
        "content-type": `${type}; charset=utf-8`,
      }),
    );
  app.use("/api/*", async (context, next) => {
    context.set("backend", backendFor(context.env));
    await next();
  });
  addReadRoutes(app);
  addControlRoutes(app);
  addLocalRoutes(app);
  return app.onError((error, context) => {
    const code = error instanceof z.ZodError ? "REQUEST_INVALID" : (errorCode(error) ?? "CONSOLE_FAILED");
    const message = error instanceof z.ZodError ? z.prettifyError(error) : errorMessage(error);
    const status = code === "CONSOLE_LOCKED" ? 401 : /_REFUSED$/.test(code) ? 403 : 400;
    return context.json(
      { code, message, hint: error instanceof LoricaError ? error.hint : undefined },
      status,
    );
  });
}

/** What an agent's route receives. `part` is the path's `:part` parameter: a run, call, record, block or draft. */
type AgentRequest = {
  backend: ConsoleBackend;
  agent: string;
  part: string;
  query: object;
  body(): Promise<unknown>;
};

/**
 * Adds a JSON route at `/api/agents/:agent` followed by `path`. Large numbers in the response keep every
 * digit.
 */
function addAgentRoute(
  app: ConsoleApp,
  method: "GET" | "POST",
  path: string,
  handle: (request: AgentRequest) => Promise<unknown>,
): void {
  app.on(method, `/api/agents/:agent${path}`, async (context: Context<ConsoleEnv>) => {
    const { agent = "", part = "" } = context.req.param();
    const request = {
      backend: context.get("backend"),
      agent,
      part,
      query: context.req.query(),
      body: () =>
        context.req.json().catch((cause) => {
          throw cause instanceof SyntaxError
            ? new LoricaError("REQUEST_INVALID", "the request is not JSON")
            : cause;
        }),
    };
    return context.body(stringifyExact((await handle(request)) ?? null), 200, {
      "content-type": "application/json",
    });
  });
}

function parseTimelineQuery(query: object): { selection: ChainQuery; from: number } {
  const { run, show, from } = TIMELINE_QUERY.parse(query);
  return { selection: { session: run, ...TIMELINE_FILTERS[show] }, from };
}

function addReadRoutes(app: ConsoleApp): void {
  app.get("/api/overview", async (context) => context.json<object>(await context.get("backend").overview()));
  addAgentRoute(app, "GET", "/history", ({ backend, agent }) => readRunHistory(backend.chain(agent)));
  addAgentRoute(app, "GET", "/runs/:part", ({ backend, agent, part }) =>
    readRunSummary(backend.chain(agent), part),
  );
  addAgentRoute(app, "GET", "/records/:part", ({ backend, agent, part }) =>
    readRecordDetail(backend.chain(agent), POSITION.parse(part)),
  );
  addAgentRoute(app, "GET", "/sequences", ({ backend, agent, query }) => {
    const { selection, from } = parseTimelineQuery(query);
    return backend.chain(agent).sequences({ ...selection, afterSequence: from - 1 });
  });
  addAgentRoute(app, "GET", "/rows", ({ backend, agent, query }) => {
    const { selection, from } = parseTimelineQuery(query);
    return readTimelineRows(backend.chain(agent), selection, from);
  });
  addAgentRoute(app, "GET", "/runs/:part/changes", async ({ backend, agent, part }) => {
    const { id } = await readRunSummary(backend.chain(agent), part);
    return readRunChanges(
      backend.chain(agent),
      id,
      backend instanceof LocalBackend ? backend.agent(agent) : undefined,
    );
  });
}

function addControlRoutes(app: ConsoleApp): void {
  addAgentRoute(app, "POST", "/calls/:part", async ({ backend, agent, part, body }) => {
    const { unseen, ...choice } = ANSWER_BODY.parse(await body());
    const settled = await backend.answerCall(agent, part, choice, unseen);
    const wasAllowed = decode(settled).kind === "gate/intent";
    if (wasAllowed === (choice.act === "approve")) return wasAllowed ? "Approved." : "Denied.";
    throw new LoricaError(
      "ANSWER_OVERTAKEN",
      wasAllowed
        ? "the call had already been approved"
        : `the call was refused despite your approval: ${settled.outcome.summary}`,
    );
  });
  addAgentRoute(app, "POST", "/level", async ({ backend, agent, body }) => {
    const { level, reason } = LEVEL_BODY.parse(await body());
    return backend.setLevel(agent, level, reason);
  });
}

/** Adds the routes that need the agent's own files. A fleet's console answers them with `NOT_FOUND`. */
function addLocalRoutes(app: ConsoleApp): void {
  function local(
    method: "GET" | "POST",
    path: string,
    handle: (backend: LocalBackend, request: AgentRequest) => Promise<unknown>,
  ): void {
    addAgentRoute(app, method, path, (request) => {
      if (request.backend instanceof LocalBackend) return handle(request.backend, request);
      throw new LoricaError(
        "NOT_FOUND",
        "that is only available on the agent's own machine",
        "run lorica console there",
      );
    });
  }
  local("POST", "/verify", async (backend, { agent }) => backend.checks.again(backend.agent(agent).name));
  local("POST", "/runs/:part/undo", async (backend, { agent, part, body }) =>
    backend.undo(agent, part, z.object({ dryRun: z.boolean() }).parse(await body()).dryRun),
  );
  local("GET", "/drafts", (backend, { agent }) => backend.drafts.call(backend.agent(agent), "list", {}));
  for (const [method, path, view, schema] of [
    ["GET", "", "open", z.object({})],
    ["GET", "/files", "files", LISTING_QUERY],
    ["GET", "/patch", "patch", LISTING_QUERY],
    ["POST", "/apply", "apply", APPLY_BODY],
    ["POST", "/undo", "undo", STAMP_BODY.extend({ dryRun: z.boolean() })],
    ["POST", "/discard", "discard", STAMP_BODY],
  ] as const)
    local(method, `/drafts/:part${path}`, async (backend, { agent, part, query, body }) =>
      backend.drafts.call(backend.agent(agent), view, {
        ...schema.parse(method === "GET" ? query : await body()),
        id: DRAFT_ID.parse(part),
      }),
    );
  local("GET", "/memory", (backend, { agent, query }) =>
    backend.vault(agent).memory(z.object({ before: POSITION.optional() }).parse(query).before),
  );
  local("POST", "/memory/:part/forget", (backend, { agent, part }) => backend.vault(agent).forget(part));
  local("POST", "/vault/open", async (backend, { agent, body }) =>
    backend.vault(agent).open(z.object({ passphrase: z.string().optional() }).parse(await body()).passphrase),
  );
  local("POST", "/vault/close", (backend, { agent }) => backend.vault(agent).lock());
  local("GET", "/mind", (backend, { agent }) => backend.vault(agent).learning());
  local("GET", "/society", (backend, { agent }) => backend.society(agent));
}
