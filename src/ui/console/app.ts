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
import { changesIn } from "./changes.js";
import type { Desk, Query } from "./desk.js";
import { LocalDesk } from "./local/desk.js";
import { findRun, historyOf } from "./runs.js";
import { detailOf, FILTERS, rowsFrom } from "./timeline.js";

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

const WORDS = z
  .string()
  .max(500)
  .default("")
  .transform((text) => redactText(text, []).slice(0, 500).toWellFormed());
const PLACE = z.coerce.number().int().min(-1);
const TIMELINE = z.object({
  run: z.string().optional(),
  show: z.enum(["all", "calls", "refusals"]).default("all"),
  from: PLACE.default(0),
});
const ANSWER = z.object({
  act: z.enum(["approve", "deny"]),
  scope: z.enum(["call", "run"]),
  note: WORDS,
  unseen: z.boolean(),
});
const ORDER = z.object({ level: z.literal([0, 1, 2, 3, 4, 5]), reason: WORDS });

type Setting = { Bindings: HttpBindings; Variables: { desk: Desk } };
export type ConsoleApp = Hono<Setting>;

export interface Door {
  readonly scheme: "http" | "https";
  /** Throws unless the caller may use the API. */
  deskFor(env: HttpBindings): Desk;
}

export function createConsole({ scheme, deskFor }: Door): ConsoleApp {
  const app: ConsoleApp = new Hono();
  app.use(
    async ({ req: request, header }, next) => {
      for (const [name, value] of Object.entries(HEADERS)) header(name, value);
      const origin = request.header("origin") ?? (request.method === "GET" ? undefined : "none");
      if (origin !== undefined && origin !== `${scheme}://${request.header("host")}`)
        throw new LoricaError("CONSOLE_REFUSED", "only the console's own page can ask that");
      await next();
    },
    bodyLimit({ maxSize: BODY_BYTES_MAX }),
  );
  app.get("/", (exchange) => exchange.html(PAGE));
  for (const [name, type] of [
    ["console.js", "text/javascript"],
    ["console.css", "text/css"],
  ] as const)
    app.get(`/${name}`, async (exchange) =>
      exchange.body(await readFile(builtFile(`web/${name}`), "utf8"), 200, {
        "content-type": `${type}; charset=utf-8`,
      }),
    );
  app.use("/api/*", async (exchange, next) => {
    exchange.set("desk", deskFor(exchange.env));
    await next();
  });
  addReading(app);
  addSteering(app);
  addLocal(app);
  return app.onError((error, exchange) => {
    const code = error instanceof z.ZodError ? "REQUEST_INVALID" : (errorCode(error) ?? "CONSOLE_FAILED");
    const message = error instanceof z.ZodError ? z.prettifyError(error) : errorMessage(error);
    const status = code === "CONSOLE_LOCKED" ? 401 : /_REFUSED$/.test(code) ? 403 : 400;
    return exchange.json(
      { code, message, hint: error instanceof LoricaError ? error.hint : undefined },
      status,
    );
  });
}

type Ask = { desk: Desk; agent: string; part: string; query: object; body(): Promise<unknown> };

/** `path` follows the agent's name. */
function on(
  app: ConsoleApp,
  method: "GET" | "POST",
  path: string,
  answer: (ask: Ask) => Promise<unknown>,
): void {
  app.on(method, `/api/agents/:agent${path}`, async (exchange: Context<Setting>) => {
    const { agent = "", part = "" } = exchange.req.param();
    const ask = {
      desk: exchange.get("desk"),
      agent,
      part,
      query: exchange.req.query(),
      body: () => exchange.req.json(),
    };
    return exchange.body(stringifyExact((await answer(ask)) ?? null), 200, {
      "content-type": "application/json",
    });
  });
}

function selectionIn(query: object): { selection: Query; from: number } {
  const { run, show, from } = TIMELINE.parse(query);
  return { selection: { session: run, ...FILTERS[show] }, from };
}

function addReading(app: ConsoleApp): void {
  app.get("/api/overview", async (exchange) => exchange.json<object>(await exchange.get("desk").overview()));
  on(app, "GET", "/history", ({ desk, agent }) => historyOf(desk.chainOf(agent)));
  on(app, "GET", "/runs/:part", ({ desk, agent, part }) => findRun(desk.chainOf(agent), part));
  on(app, "GET", "/records/:part", ({ desk, agent, part }) =>
    detailOf(desk.chainOf(agent), PLACE.parse(part)),
  );
  on(app, "GET", "/sequences", ({ desk, agent, query }) => {
    const { selection, from } = selectionIn(query);
    return desk.chainOf(agent).sequences({ ...selection, afterSequence: from - 1 });
  });
  on(app, "GET", "/rows", ({ desk, agent, query }) => {
    const { selection, from } = selectionIn(query);
    return rowsFrom(desk.chainOf(agent), selection, from);
  });
  on(app, "GET", "/runs/:part/changes", async ({ desk, agent, part }) => {
    const { id, workspace } = await findRun(desk.chainOf(agent), part);
    return changesIn(
      desk.chainOf(agent),
      id,
      workspace,
      desk instanceof LocalDesk ? desk.agent(agent) : undefined,
    );
  });
}

function addSteering(app: ConsoleApp): void {
  on(app, "POST", "/calls/:part", async ({ desk, agent, part, body }) => {
    const { unseen, ...choice } = ANSWER.parse(await body());
    const settled = await desk.answer(agent, part, choice, unseen);
    const wentAhead = decode(settled).kind === "gate/intent";
    if (wentAhead === (choice.act === "approve")) return wentAhead ? "Approved." : "Denied.";
    throw new LoricaError(
      "ANSWER_OVERTAKEN",
      wentAhead
        ? "the call had been approved already"
        : `the call was refused all the same: ${settled.outcome.summary}`,
    );
  });
  on(app, "POST", "/level", async ({ desk, agent, body }) => {
    const { level, reason } = ORDER.parse(await body());
    return desk.contain(agent, level, reason);
  });
}

function addLocal(app: ConsoleApp): void {
  function local(
    method: "GET" | "POST",
    path: string,
    answer: (desk: LocalDesk, ask: Ask) => Promise<unknown>,
  ): void {
    on(app, method, path, (ask) => {
      if (ask.desk instanceof LocalDesk) return answer(ask.desk, ask);
      throw new LoricaError("NOT_FOUND", "that lies on the agent's own machine", "run lorica console there");
    });
  }
  local("POST", "/verify", async (desk, { agent }) => desk.checks.again(desk.agent(agent).name));
  local("POST", "/runs/:part/undo", async (desk, { agent, part, body }) =>
    desk.undo(agent, part, z.object({ dryRun: z.boolean() }).parse(await body()).dryRun),
  );
  local("GET", "/memory", (desk, { agent, query }) =>
    desk.vaultOf(agent).memory(z.object({ before: PLACE.optional() }).parse(query).before),
  );
  local("POST", "/memory/:part/forget", (desk, { agent, part }) => desk.vaultOf(agent).forget(part));
  local("POST", "/vault/open", async (desk, { agent, body }) =>
    desk.vaultOf(agent).open(z.object({ passphrase: z.string().optional() }).parse(await body()).passphrase),
  );
  local("POST", "/vault/close", (desk, { agent }) => desk.vaultOf(agent).lock());
  local("GET", "/mind", (desk, { agent }) => desk.vaultOf(agent).mind());
  local("GET", "/society", (desk, { agent }) => desk.society(agent));
}
