import { LoricaError } from "../../base/errors.js";
import { answerFromAfar, lookInto, waitingCalls } from "../../fleet/member/approvals.js";
import type { ChainDetail, ChainSummary } from "../../fleet/member/reports.js";
import { allAt, chainPath, give, holdsInForce, type Line } from "../../fleet/member/steering.js";
import type { Level } from "../../policy/containment/standing.js";
import { isHeldAt } from "../../policy/orders/holds.js";
import { EVERYONE, memberIn } from "../../policy/orders/names.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { levelName } from "../../record/events.js";
import type { Choice } from "../../warden/gate/approvals.js";
import { requireSeen } from "../../warden/operator/waiting.js";
import { approvalOf, type ChainView, type Desk, type Query } from "./desk.js";
import type { AgentCard, Overview } from "./model.js";

const APPROVALS_SHOWN = 20;
const SILENT_AFTER_MS = 90_000;

export class FleetDesk implements Desk {
  constructor(private readonly line: Line) {}

  async overview(): Promise<Overview> {
    const { domain, tenant, role } = memberIn(this.line.id) ?? {};
    const canAct = role === "operator";
    const { calls, total } = canAct
      ? await waitingCalls(this.line, APPROVALS_SHOWN)
      : { calls: [], total: 0 };
    const holds = await holdsInForce(this.line);
    return {
      scope: "fleet",
      place: `${domain}, tenant ${tenant}`,
      canAct,
      agents: (await allAt<ChainSummary>(this.line, "/v1/chains", { limit: "1000" })).map((chain) => ({
        ...cardOf(chain),
        isHeld: isHeldAt(holds, chain.name, chain.report?.level ?? 0),
      })),
      approvals: calls.map((call) => approvalOf(call.agent, call)),
      moreApprovals: total - calls.length,
      holds: holds.map(({ statement: { target, level, who, reason } }) => ({
        target,
        words: `${memberIn(who)?.name} holds ${target === EVERYONE ? "every agent" : target} at ${levelName(level)}${reason && `: ${reason}`}`,
      })),
    };
  }

  chainOf(agent: string): ChainView {
    const ask = async <Item>(
      route: string,
      { afterSequence = -1, newestFirst, ...filter }: Query,
      more = {},
    ): Promise<Item[]> => {
      const given = {
        ...filter,
        ...more,
        order: newestFirst ? "newest" : "oldest",
        after: afterSequence < 0 ? undefined : afterSequence,
      };
      const pairs = Object.entries(given).flatMap(([name, value]) =>
        value === undefined ? [] : [[name, String(value)] as [string, string]],
      );
      return (
        await this.line.call<{ items: Item[] }>(
          "GET",
          `${chainPath(agent)}/${route}?${new URLSearchParams(pairs)}`,
        )
      ).items;
    };
    return {
      records: (query, limit) => ask("records", query, { limit }),
      // In the other order, the overseer would take `after` for an upper bound.
      sequences: async (query) =>
        (query.afterSequence ?? -1) >= 0
          ? ask("sequences", query)
          : (await ask<number>("sequences", { ...query, newestFirst: true })).reverse(),
      text: async () => undefined,
    };
  }

  async answer(chain: string, id: string, choice: Choice, isUnseenAccepted: boolean): Promise<SealedCapsule> {
    const found = await lookInto(this.line, { chain, id });
    if (!found) throw new LoricaError("CALL_UNKNOWN", "no such call waits");
    if (choice.act === "approve" && !isUnseenAccepted) requireSeen(found.call);
    return answerFromAfar(this.line, chain, found.held, choice);
  }

  async contain(target: string, level: Level, reason: string): Promise<string> {
    const agent =
      level === 0 && target.includes(".") && (await this.line.call<ChainDetail>("GET", chainPath(target)));
    await give(this.line, {
      act: "hold",
      target,
      level,
      reason,
      ...(agent && { release_within: agent.size }),
    });
    return "The order is given. Each level changes here once its machine has obeyed.";
  }
}

function cardOf({ name, size, report, alarm, seen }: ChainSummary): AgentCard {
  const runs = report?.runs ?? [];
  const share = report?.budget ?? null;
  const isSilent = runs.length > 0 && Date.now() - Date.parse(seen ?? "") > SILENT_AFTER_MS;
  return {
    name,
    size,
    runs,
    level: report?.level ?? null,
    cause: report?.cause ?? "",
    cure: null,
    budget: share === null ? null : { share, words: `at least ${Math.round(100 * share)}% of a budget` },
    chain: alarm
      ? { state: "broken", detail: `Its machine offered another history. ${alarm}` }
      : {
          state: "received",
          detail:
            "The overseer verified each record before it stored it. To check what it holds now, export the chain and verify that.",
        },
    concerns: [
      ...(report?.trouble ? [`Its records cannot be sent: ${report.trouble}`] : []),
      ...(isSilent ? ["It was running, and its machine has gone silent."] : []),
    ],
  };
}
