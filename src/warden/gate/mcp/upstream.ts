import type { Readable, Writable } from "node:stream";
import {
  type CallToolResult,
  Client,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { errorMessage } from "../../../base/errors.js";
import { ownVersion } from "../../../base/installation.js";
import { guardedFetch, MESSAGE_BYTES_MAX } from "./http.js";
import { LineTransport } from "./line-transport.js";
import { fromLibrary, toLibrary } from "./numbers.js";

const START_MS_MAX = 60_000;
const CALL_MS_MAX = 3_600_000; // Long, because the caller has its own timeout and cancels.

/** A server that runs in a sandbox of its own. */
export interface LocalServer {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /**
   * Stops the server, and resolves once its run is sealed. If it had already exited, resolves to the reason.
   */
  stop(): Promise<string | undefined>;
}

export type UpstreamAddress =
  | { readonly url: string; readonly headers: Readonly<Record<string, string>> }
  | { start(): Promise<LocalServer> };

/** The server was sent the call and gave no answer, so it may have carried it out. */
export class UnansweredError extends Error {}

interface Connection {
  readonly client: Client;
  readonly local: LocalServer | undefined;
}

/**
 * The gateway's connection to one MCP server. It connects on first use, and again after the connection is
 * lost.
 */
export class Upstream {
  #connection: Promise<Connection> | undefined;
  readonly #stopping: Promise<unknown>[] = [];
  #closed = false;
  #starting: LocalServer | undefined;

  constructor(
    private readonly address: UpstreamAddress,
    private readonly onToolsChanged: () => void,
  ) {}

  async listTools(): Promise<Tool[]> {
    const { client } = await this.#connected();
    const { tools } = await client.listTools(undefined, { cacheMode: "refresh", timeout: START_MS_MAX });
    return fromLibrary(tools);
  }

  async call(tool: Tool, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    const { client } = await this.#connected();
    // The output schema is left out. It is untrusted, and checking it is the job of the agent's client.
    const toolDefinition = { name: tool.name, inputSchema: toLibrary(tool.inputSchema) };
    const result = await client
      .callTool(
        { name: tool.name, arguments: toLibrary(args) },
        { signal, toolDefinition, timeout: CALL_MS_MAX },
      )
      .catch((error) =>
        Promise.reject(isRejection(error) ? error : new UnansweredError(errorMessage(error))),
      );
    return fromLibrary(result);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#starting?.stop();
    await (await this.#connection?.catch(() => undefined))?.client.close();
    await Promise.all(this.#stopping);
  }

  #connected(): Promise<Connection> {
    if (this.#closed) return Promise.reject(new Error("the run has ended"));
    this.#connection ??= this.#connect().catch((error) => {
      this.#connection = undefined;
      throw error;
    });
    return this.#connection;
  }

  /** Tries the older handshake first, because some older servers hang or exit when they get the newer one. */
  async #connect(mode: "legacy" | "auto" = "legacy"): Promise<Connection> {
    const local = "start" in this.address ? await this.address.start() : undefined;
    this.#starting = local;
    const client = new Client(
      { name: "lorica", version: ownVersion() },
      {
        versionNegotiation: { mode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: this.onToolsChanged } },
        logger: {},
      },
    );
    try {
      if (this.#closed) throw new Error("the run has ended");
      await client.connect(
        local ? new LineTransport(local.stdout, local.stdin, MESSAGE_BYTES_MAX) : this.#overHttp(),
        { timeout: START_MS_MAX },
      );
    } catch (error) {
      await client.close();
      const ending = await local?.stop();
      if (mode === "legacy" && !ending && !this.#closed && isRejection(error)) return this.#connect("auto");
      throw new Error(ending ?? errorMessage((error as Error).cause ?? error));
    } finally {
      this.#starting = undefined;
    }
    client.onclose = () => {
      this.#connection = undefined;
      if (local) this.#stopping.push(local.stop());
    };
    return { client, local };
  }

  #overHttp(): Transport {
    const { url, headers } = this.address as Extract<UpstreamAddress, { url: string }>;
    return new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { headers },
      fetch: guardedFetch,
    });
  }
}

/** True if the server answered with an error, as opposed to not answering. */
function isRejection(error: unknown): boolean {
  const { code, status } = error as { code?: unknown; status?: unknown };
  return typeof code === "number" || (typeof status === "number" && status >= 400 && status < 500);
}
