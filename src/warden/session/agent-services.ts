import type { LocatePath } from "../../base/paths.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { SideStore } from "../../ledger/side-store.js";
import type { RunIdentity } from "../../record/envelope.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { Gate } from "../gate/gate.js";
import type { Gateway, OwnTool } from "../gate/mcp/gateway.js";
import type { MemoryAccess } from "../tools/memory-access.js";

/**
 * What a session offers to code that acts for the agent: the endpoints, the hooks and Lorica's own loop.
 * It has no methods that change the containment level or end the session. Take only the members that you use.
 */
export interface AgentServices {
  readonly spec: RunSpec;
  /** Identifies the session's run in its records. */
  readonly session: RunIdentity;
  /** Values that must be redacted from anything that is stored or shown. */
  readonly secrets: readonly string[];
  readonly ledger: AgentLedger;
  readonly texts: SideStore;
  readonly gate: Gate;
  readonly locate: LocatePath;
  /** Shows the user a one-line message. */
  note(text: string): void;
  memory(): Promise<MemoryAccess>;
  memoryTools(): Promise<OwnTool[]>;
  gateway(): Promise<Gateway>;
  /** Checks a text against the agent's safety pairs. Resolves to the reason if a model must not read it. */
  screen(text: () => string): Promise<string | undefined>;
}
