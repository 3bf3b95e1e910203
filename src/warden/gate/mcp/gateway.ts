import type { Readable, Writable } from "node:stream";
import {
  type CallToolRequest,
  type CallToolResult,
  Server,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { errorMessage } from "../../../base/errors.js";
import { isNumber, parseExact, stringifyExact } from "../../../base/exact-json.js";
import { ownVersion } from "../../../base/installation.js";
import { redactKnown } from "../../../base/secrets.js";
import type { LedgerFollower } from "../../../ledger/follower.js";
import type { Ledger } from "../../../ledger/ledger.js";
import { MEMORY_INSTRUCTIONS, textForModel } from "../../../memory/tool-definitions.js";
import type { MemoryToolResult } from "../../../memory/tool-results.js";
import { TOOL_NAME } from "../../../policy/constitution/model.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import type { ArgumentCheck } from "../../../policy/tools/argument-schemas.js";
import type { Verdict } from "../../../policy/tools/verdict.js";
import type { RunIdentity } from "../../../record/envelope.js";
import type { Gate } from "../gate.js";
import { explainGateRefusal, type GateRefusal, isTooDeep } from "../proposal.js";
import { finishScreened, type ResultScreen } from "../screening.js";
import { Catalogue, type CatalogueEntry, type CatalogueParts } from "./catalogue.js";
import { LineTransport } from "./line-transport.js";
import { fromLibrary, outgoingText, toLibrary } from "./numbers.js";
import { Pins } from "./pins.js";
import { UnansweredError, type UpstreamAddress } from "./upstream.js";

const CALLS_MAX = 64;
const REQUEST_BYTES_MAX = 4 << 20;
const PROGRESS_EVERY_MS = 10_000;
/**
 * An unknown tool with such a name was probably meant to be a memory tool, so its arguments are not stored.
 */
const MEANT_FOR_MEMORY = /^lorica|memory/i;
const REASON = "_reason";
const REASON_SCHEMA = {
  type: "string",
  description: "Why you make this call, in one sentence. It is recorded.",
};

const SUMMARIES = {
  success: "the tool answered",
  failure: "the tool failed",
  unknown: "the server never answered",
} as const;

/** A tool that the warden implements itself. Its name starts with `lorica__`. */
export interface OwnTool {
  readonly tool: Tool;
  readonly check: ArgumentCheck;
  /** Whether its arguments may go to the side store, where an operator can read them. */
  readonly isKept: boolean;
  call(args: Record<string, unknown>): Promise<MemoryToolResult>;
}

export interface GatewayParts extends Omit<CatalogueParts, "onChanged"> {
  readonly gate: Gate;
  readonly ledger: Ledger;
  readonly follower: Pick<LedgerFollower, "subscribe">;
  readonly session: RunIdentity;
  readonly own: readonly OwnTool[];
  readonly servers: Readonly<Record<string, UpstreamAddress>>;
  /** Patterns of the denied tools, which are left out of the list that the agent sees. */
  readonly denied: readonly string[];
  readonly screen: ResultScreen;
  /** Whether that server may be contacted at the current containment level. */
  isReachable(server: string): boolean;
}

/**
 * The MCP server that the agent talks to. It offers the tools of all configured servers, and Lorica's own.
 * The gateway makes each call itself, and only with a permit from the gate, so the agent cannot skip the
 * verdict.
 */
export class Gateway {
  readonly #pins: Pins;
  readonly #catalogues: ReadonlyMap<string, Catalogue>;
  readonly #clients = new Set<Server>();
  readonly #calls = new Map<AbortController, string>();
  readonly #stopFollowing: () => void;

  constructor(private readonly parts: GatewayParts) {
    this.#pins = new Pins(parts.ledger);
    this.#stopFollowing = parts.follower.subscribe((reason) => {
      if (reason !== "files") this.#refreshAcceptedPins().catch(() => {});
    });
    const listener = { ...parts, onChanged: () => this.#announceChange() };
    this.#catalogues = new Map(
      Object.entries(parts.servers).map(([name, address]) => [
        name,
        new Catalogue(name, address, this.#pins, parts.session, listener),
      ]),
    );
  }

  /** Serves one client, in the older or the newer version of MCP, until its input ends. */
  serve(input: Readable, output: Writable): void {
    const transport = new LineTransport(input, output, REQUEST_BYTES_MAX);
    serveStdio(() => this.#createServer(), { transport, onerror: () => {} });
  }

  /** Returns the servers' tools that are accepted and not denied, named `SERVER__TOOL`. */
  async listServerTools(): Promise<Tool[]> {
    const catalogues = [...this.#catalogues];
    await Promise.all(
      catalogues.map(([name, catalogue]) => this.parts.isReachable(name) && catalogue.refresh()),
    );
    return catalogues
      .flatMap(([, { entries }]) => [...entries.values()])
      .filter(({ pin }) => this.#pins.isAccepted(pin) && !matchesAny(this.parts.denied, pin.tool))
      .map(({ pin, tool }) => this.#withoutSecrets({ ...tool, name: pin.tool }));
  }

  /** Proposes the call to the gate, makes it if it is permitted, and seals its outcome. */
  async call(
    { name, arguments: given = {} }: CallToolRequest["params"],
    signal: AbortSignal,
    /** `begin` is called if the call is held for approval, and `end` once there is a verdict. */
    wait?: { begin(): void; end(): void },
  ): Promise<
    { readonly result: CallToolResult; readonly worked: boolean } | { readonly refusal: GateRefusal }
  > {
    if (this.#calls.size >= CALLS_MAX)
      return { result: failure(`Lorica takes at most ${CALLS_MAX} calls at once.`), worked: false };
    const [server = ""] = name.split("__");
    const call = new AbortController();
    const cancel = (): void => call.abort("the caller cancelled it");
    signal.addEventListener("abort", cancel);
    this.#calls.set(call, server);
    try {
      const { entry, verdict } = await this.#lookUp(server, name);
      const { [REASON]: reason, ...rest } = given;
      const isUnkept = entry ? "isKept" in entry && !entry.isKept : MEANT_FOR_MEMORY.test(name);
      const args = entry?.tool.inputSchema.properties?.[REASON] ? given : rest;
      const admitted = await this.parts.gate.admit({
        source: "gateway",
        tool: TOOL_NAME.test(name) ? name : "malformed-name",
        server,
        arguments: args,
        isUnkept,
        reason: typeof reason === "string" && args === rest && !isUnkept ? reason : undefined,
        check: entry?.check,
        verdict,
        signal: call.signal,
        onHeld: wait?.begin,
      });
      wait?.end();
      if (!("finish" in admitted)) return { refusal: admitted };
      const { result, ending } = await this.#execute(entry as CatalogueEntry | OwnTool, args, call.signal);
      const status = call.signal.aborted ? "cancelled" : ending;
      const summary = call.signal.aborted ? String(call.signal.reason) : SUMMARIES[ending];
      const outcome = { status, summary, result } as const;
      const notice = await (entry && "isKept" in entry
        ? admitted.finish(outcome)
        : finishScreened(admitted, outcome, this.parts.screen));
      return { result: notice ? failure(notice) : result, worked: status === "success" };
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#calls.delete(call);
    }
  }

  /** Cancels the calls to servers that may no longer be contacted. */
  restrict(): void {
    for (const [call, server] of this.#calls)
      if (!this.parts.isReachable(server)) call.abort("this agent was contained");
  }

  async close(): Promise<void> {
    this.#stopFollowing();
    for (const call of this.#calls.keys()) call.abort("the run ended");
    await Promise.all([...this.#clients].map((client) => client.close()));
    await Promise.all(Array.from(this.#catalogues.values(), ({ upstream }) => upstream.close()));
  }

  #createServer(): Server {
    const server = new Server(
      { name: "lorica", version: ownVersion() },
      { capabilities: { tools: { listChanged: true } }, instructions: MEMORY_INSTRUCTIONS },
    );
    server.setRequestHandler("tools/list", async () => ({ tools: toLibrary(await this.#list()) }));
    server.setRequestHandler("tools/call", ({ params }, context) => this.#handleCallRequest(params, context));
    server.onclose = () => this.#clients.delete(server);
    this.#clients.add(server);
    return server;
  }

  async #list(): Promise<Tool[]> {
    const ownTools = this.parts.own
      .map(({ tool }) => tool)
      .filter(({ name }) => !matchesAny(this.parts.denied, name));
    const upstream = (await this.listServerTools()).map((tool) => {
      const properties = { [REASON]: REASON_SCHEMA, ...tool.inputSchema.properties };
      return { ...tool, inputSchema: { ...tool.inputSchema, properties } };
    });
    return [...upstream, ...ownTools];
  }

  async #handleCallRequest(
    { name, arguments: args }: CallToolRequest["params"],
    { mcpReq }: ServerContext,
  ): Promise<CallToolResult> {
    let progressTimer: NodeJS.Timeout | undefined;
    const wait = {
      begin(): void {
        progressTimer = startProgressReports(mcpReq);
      },
      end: (): void => clearInterval(progressTimer),
    };
    const answer = await this.call({ name, arguments: fromLibrary(args) }, mcpReq.signal, wait).finally(
      wait.end,
    );
    return "refusal" in answer ? failure(explainGateRefusal(answer.refusal)) : toLibrary(answer.result);
  }

  /**
   * Finds the tool, or returns the denial for one that cannot be called. With no `verdict`, the tool policy
   * decides.
   */
  async #lookUp(
    server: string,
    name: string,
  ): Promise<{ entry?: CatalogueEntry | OwnTool; verdict?: Verdict }> {
    const ownTool = this.parts.own.find(({ tool }) => tool.name === name);
    if (ownTool) return { entry: ownTool };
    const deny = (rule: string, reason: string, advice: string): { verdict: Verdict } => ({
      verdict: { decision: "deny", rule, reason, advice },
    });
    const catalogue = this.#catalogues.get(server);
    if (catalogue && !this.parts.isReachable(server))
      return deny(
        "L2 restrict",
        "only essential hosts can be reached at this level",
        "a tool of another server",
      );
    await catalogue?.refresh(Number.MAX_SAFE_INTEGER);
    if (catalogue?.listingError)
      return deny("unavailable", `server ${server} is unavailable`, "the same call, once it is back");
    const entry = catalogue?.entries.get(name);
    if (!entry) return deny("unknown", "there is no such tool", "one that tools/list names");
    if (!this.#pins.isAccepted(entry.pin)) await this.#refreshAcceptedPins();
    if (this.#pins.isAccepted(entry.pin)) return { entry };
    return deny(
      "changed",
      "this tool's definition is new or has changed",
      "the same call, once an operator has run `lorica mcp accept`",
    );
  }

  async #execute(
    entry: CatalogueEntry | OwnTool,
    args: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<{ result: CallToolResult; ending: keyof typeof SUMMARIES }> {
    const answered = (result: CallToolResult) =>
      ({ result, ending: result.isError ? "failure" : "success" }) as const;
    if ("isKept" in entry)
      return entry.call(args).then(
        ({ text }) => answered({ content: [{ type: "text", text: textForModel(text) }] }),
        (error) => answered(failure(errorMessage(error))),
      );
    try {
      const result = await entry.upstream.call(entry.tool, args, signal);
      return answered(
        isTooDeep(result) ? failure("The server's result is nested too deep.") : this.#withoutSecrets(result),
      );
    } catch (error) {
      const isUnknown = error instanceof UnansweredError;
      const caveat = isUnknown ? " The call may or may not have been carried out." : "";
      const result = this.#withoutSecrets(
        failure(`The server failed: ${outgoingText(errorMessage(error))}.${caveat}`),
      );
      return { result, ending: isUnknown ? "unknown" : "failure" };
    }
  }

  #withoutSecrets<Value>(value: Value): Value {
    const { secrets } = this.parts;
    if (secrets.length === 0) return value;
    return parseExact(
      stringifyExact(value, (_, member) => {
        if (typeof member !== "string" && !isNumber(member)) return member;
        const redacted = redactKnown(String(member), secrets);
        return redacted === String(member) ? member : redacted;
      }),
    );
  }

  /** Picks up definitions that an operator has accepted since the last look, and notifies the clients. */
  async #refreshAcceptedPins(): Promise<void> {
    const held = this.#pins.changes.length;
    if (held > 0) await this.#pins.catchUp();
    if (this.#pins.changes.length < held) this.#announceChange();
  }

  #announceChange(): void {
    for (const client of this.#clients) client.sendToolListChanged().catch(() => {}); // It may not be listening.
  }
}

function failure(text: string): CallToolResult {
  return { isError: true, content: [{ type: "text", text }] };
}

/** Reports progress while a call is held. Many clients give up on a call that is silent for a minute. */
function startProgressReports({ _meta, notify }: ServerContext["mcpReq"]): NodeJS.Timeout | undefined {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let progress = 0;
  const send = (): void => {
    const params = { progressToken, progress: progress++, message: "Waiting for an operator's approval" };
    notify({ method: "notifications/progress", params }).catch(() => {});
  };
  send();
  return setInterval(send, PROGRESS_EVERY_MS);
}
