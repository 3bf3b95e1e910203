// Applies operators' remote answers and releases. They become records in the agent's chain, as local ones do.

import { knownAgents } from "../../base/home.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { chainName } from "../../policy/orders/names.js";
import { type Order, ordersFor } from "../../policy/orders/orders.js";
import { CONTAINMENT_DOMAIN } from "../../record/envelope.js";
import { liveRuns } from "../../sandbox/workspace/run-markers.js";
import { answerCall, isBoundTo, listHeldCalls } from "../../warden/gate/approvals.js";
import { Operator } from "../../warden/gate/operator.js";
import { orderLevel, readContainmentState } from "../../warden/level/state.js";
import type { Lease } from "../member/lease.js";
import type { FleetLink } from "../member/link.js";
import { isFromAllowedSigner } from "./store-lease.js";

/** Each answer or release names the state that it applies to, so relaying one twice changes nothing. */
export class OrderRelay {
  #handled = new Set<number>();

  constructor(private readonly link: FleetLink) {}

  /**
   * Applies the lease's new answers and releases from allowed signers. One that fails is retried with the
   * next lease.
   */
  async apply({ orders }: Lease): Promise<void> {
    const fresh = orders.filter(
      (order) => !this.#handled.has(order.serial) && isFromAllowedSigner(this.link, order),
    );
    this.#handled = new Set(orders.map(({ serial }) => serial));
    if (fresh.length === 0) return;
    const steps = knownAgents(this.link.home).flatMap((agent) => {
      const target = [chainName(this.link.client.member.name, agent)];
      return [
        ...ordersFor(fresh, "answer", target).map((order) =>
          this.#relay(agent, order, (...parts) => this.#answer(agent, order, ...parts)),
        ),
        ...ordersFor(fresh, "hold", target).map((order) =>
          this.#relay(agent, order, (...parts) => this.#release(order, ...parts)),
        ),
      ];
    });
    await Promise.all(steps);
  }

  async #relay(
    agent: string,
    order: Order,
    act: (ledger: AgentLedger, operator: Operator) => Promise<unknown>,
  ): Promise<void> {
    const ledger = new AgentLedger({ home: this.link.home, agent });
    try {
      await act(ledger, new Operator(this.link.home, agent, { who: order.statement.who, order }));
    } catch (error) {
      this.#handled.delete(order.serial);
      throw error;
    } finally {
      await ledger.close();
    }
  }

  async #answer(
    agent: string,
    { statement }: Order<"answer">,
    ledger: AgentLedger,
    operator: Operator,
  ): Promise<void> {
    if (!liveRuns(this.link.home, agent).some(({ id }) => id === statement.run)) return;
    const held = (await listHeldCalls(ledger, statement.run)).find((call) => isBoundTo(call, statement));
    const { approve, scope, note } = statement;
    if (held) await answerCall(ledger, operator, held, { act: approve ? "approve" : "deny", scope, note });
  }

  async #release({ statement }: Order<"hold">, ledger: AgentLedger, operator: Operator): Promise<void> {
    const { level, final } = readContainmentState(await ledger.newest({ domain: CONTAINMENT_DOMAIN }));
    if (statement.release_within !== undefined && level > 0 && !final)
      await orderLevel(ledger, this.link.home, operator, 0, statement.reason, statement.release_within);
  }
}
