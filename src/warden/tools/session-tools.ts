import { existsSync } from "node:fs";
import { memoryFolder } from "../../base/home.js";
import { redactText } from "../../base/secrets.js";
import type { Level } from "../../policy/containment/levels.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { Exposure } from "../../sandbox/boundary/trusted-programs.js";
import { NetworkAccess, parseNetworkTarget } from "../../sandbox/egress/access.js";
import type { Gateway, GatewayParts, OwnTool } from "../gate/mcp/gateway.js";
import type { Notifier } from "../level/notifier.js";
import type { MemoryAccess } from "./memory-access.js";

interface ToolParts extends Pick<GatewayParts, "gate" | "ledger" | "follower" | "session"> {
  readonly spec: RunSpec;
  readonly exposure: Exposure;
  /** Values to redact from notes. */
  readonly secrets: readonly string[];
  /** The servers' own credentials, which the gateway removes from what it passes to the agent. */
  readonly serverSecrets: readonly string[];
  readonly notifier: Pick<Notifier, "announceChangedTools">;
  serverAddresses(): GatewayParts["servers"];
  level(): Level;
  note(text: string): void;
}

/**
 * A session's memory and MCP gateway. Each is imported and started on first use, because many runs need
 * neither.
 */
export class SessionTools {
  #memory: Promise<MemoryAccess> | undefined;
  #memoryTools: Promise<OwnTool[]> | undefined;
  #gateway: Promise<Gateway> | undefined;

  constructor(private readonly parts: ToolParts) {}

  memory(): Promise<MemoryAccess> {
    const { spec, session, exposure } = this.parts;
    this.#memory ??= import("./memory-access.js").then(
      ({ MemoryAccess }) => new MemoryAccess(spec, session, exposure),
    );
    return this.#memory;
  }

  memoryTools(): Promise<OwnTool[]> {
    this.#memoryTools ??= Promise.all([import("./memory-tools.js"), this.memory()]).then(
      ([{ defineMemoryTools }, memory]) => defineMemoryTools(memory),
    );
    return this.#memoryTools;
  }

  /**
   * Resolves to the reason if a model must not read the text. An agent without a memory has no safety pairs
   * to check.
   */
  async screen(text: () => string): Promise<string | undefined> {
    const { home, agent } = this.parts.spec;
    return existsSync(memoryFolder(home, agent)) ? (await this.memory()).screen(text) : undefined;
  }

  gateway(): Promise<Gateway> {
    this.#gateway ??= this.#startGateway();
    return this.#gateway;
  }

  /** Cancels the calls to servers that the current level puts out of reach. */
  restrict(): void {
    this.#gateway?.then(
      (gateway) => gateway.restrict(),
      () => {},
    );
  }

  /** Cancels the gateway's calls and stops its servers. */
  async closeGateway(): Promise<void> {
    await (await this.#gateway)?.close();
  }

  async closeMemory(): Promise<void> {
    await (await this.#memory)?.close();
  }

  async #startGateway(): Promise<Gateway> {
    const { gate, ledger, follower, session, spec, secrets, notifier, level, note } = this.parts;
    const { network, tools, servers } = spec.constitution;
    const [{ Gateway }, own] = await Promise.all([import("../gate/mcp/gateway.js"), this.memoryTools()]);
    const access = new NetworkAccess(network, {}, level);
    return new Gateway({
      gate,
      ledger,
      follower,
      session,
      own,
      servers: this.parts.serverAddresses(),
      denied: tools.deny,
      guarded: [...tools.ask, ...tools.deny],
      secrets: this.parts.serverSecrets,
      screen: (text) => this.screen(text),
      isReachable: (server) => {
        const url = servers[server]?.url;
        return url ? !access.containmentRefusal(parseNetworkTarget(url)) : level() < 3;
      },
      onHeld: (pins) => notifier.announceChangedTools(pins),
      onTrouble: (message) => note(redactText(message, secrets)),
    });
  }
}
