import { LoricaError } from "../../base/errors.js";
import type { ChainDetail, ChainSummary } from "../../fleet/member/api-types.js";
import { answerRemoteCall, fetchWaitingCall, listWaitingCalls } from "../../fleet/member/approvals.js";
import {
  chainPath,
  fetchAllPages,
  fetchHolds,
  type OverseerApi,
  sendOrder,
} from "../../fleet/member/operator-api.js";
import type { Level } from "../../policy/containment/levels.js";
import { isHeldAt } from "../../policy/orders/holds.js";
import { EVERYONE, parseMemberId } from "../../policy/orders/names.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { levelName } from "../../record/events.js";
import type { ApprovalChoice } from "../../warden/gate/approvals.js";
import { requireFullyVisible } from "../../warden/operator/held-call.js";
import type { AgentCard, ConsoleOverview } from "./api-types.js";
import { type ChainQuery, type ChainView, type ConsoleBackend, toApproval } from "./backend.js";

const APPROVALS_SHOWN = 20;
/** A machine with a live run is flagged if the overseer has not heard from it for this long. */
const SILENT_AFTER_MS = 90_000;

/**
 * Shows and controls a fleet's agents through the overseer's API, with the permissions of the calling member.
 */
export class FleetBackend implements ConsoleBackend {
  constructor(private readonly api: OverseerApi) {}

  async overview(): Promise<ConsoleOverview> {
    const { domain, tenant, role } = parseMemberId(this.api.id) ?? {};
    const canAct = role === "operator";
    const { calls, total } = canAct
      ? await listWaitingCalls(this.api, APPROVALS_SHOWN)
      : { calls: [], total: 0 };
    const holds = await fetchHolds(this.api);
    return {
      scope: "fleet",
      place: `${domain}, tenant ${tenant}`,
      canAct,
      agents: (await fetchAllPages<ChainSummary>(this.api, "/v1/chains", { limit: "1000" })).map((chain) => ({
        ...toAgentCard(chain),
        isHeld: isHeldAt(holds, chain.name, chain.report?.level ?? 0),
      })),
      approvals: calls.map((call) => toApproval(call.agent, call)),
      moreApprovals: total - calls.length,
      holds: holds.map(({ statement: { target, level, who, reason } }) => ({
        target,
        words: `${parseMemberId(who)?.name} holds ${target === EVERYONE ? "every agent" : target} at ${levelName(level)}${reason && `: ${reason}`}`,
      })),
    };
  }

  chain(agent: string): ChainView {
    const fetchItems = async <Item>(
      route: string,
      { afterSequence = -1, newestFirst, ...filter }: ChainQuery,
      more = {},
    ): Promise<Item[]> => {
      const parameters = {
        ...filter,
        ...more,
        order: newestFirst ? "newest" : "oldest",
        after: afterSequence < 0 ? undefined : afterSequence,
      };
      const pairs = Object.entries(parameters).flatMap(([name, value]) =>
        value === undefined ? [] : [[name, String(value)] as [string, string]],
      );
      return (
        await this.api.call<{ items: Item[] }>(
          "GET",
          `${chainPath(agent)}/${route}?${new URLSearchParams(pairs)}`,
        )
      ).items;
    };
    return {
      records: (query, limit) => fetchItems("records", query, { limit }),
      // Newest first, the overseer would treat `after` as an upper bound. So use that order only without
      // `after`.
      sequences: async (query) =>
        (query.afterSequence ?? -1) >= 0
          ? fetchItems("sequences", query)
          : (await fetchItems<number>("sequences", { ...query, newestFirst: true })).reverse(),
      text: async () => undefined, // Free text stays in the side store on the agent's machine.
    };
  }

  async answerCall(
    chain: string,
    id: string,
    choice: ApprovalChoice,
    isUnseenAccepted: boolean,
  ): Promise<SealedCapsule> {
    const found = await fetchWaitingCall(this.api, { chain, id });
    if (!found) throw new LoricaError("CALL_UNKNOWN", "no such call is waiting for approval");
    if (choice.act === "approve" && !isUnseenAccepted) requireFullyVisible(found.call);
    return answerRemoteCall(this.api, chain, found.held, choice);
  }

  async setLevel(target: string, level: Level, reason: string): Promise<string> {
    // A release of a single agent (MACHINE.AGENT) also lifts its own containment level, but only if that was
    // set within the records that the overseer has received. A newer one, which the operator cannot have
    // seen, stays.
    const agent =
      level === 0 && target.includes(".") && (await this.api.call<ChainDetail>("GET", chainPath(target)));
    await sendOrder(this.api, {
      act: "hold",
      target,
      level,
      reason,
      ...(agent && { release_within: agent.size }),
    });
    return "The order was sent. Each agent’s level changes here once its machine has applied it.";
  }
}

function toAgentCard({ name, size, report, alarm, seen }: ChainSummary): AgentCard {
  const runs = report?.runs ?? [];
  const share = report?.budget ?? null;
  const isSilent = runs.length > 0 && Date.now() - Date.parse(seen ?? "") > SILENT_AFTER_MS;
  return {
    name,
    size,
    runs,
    level: report?.level ?? null,
    cause: report?.cause ?? "",
    remedy: null,
    drafts: null,
    budget: share === null ? null : { share, words: `at least ${Math.round(100 * share)}% of a budget` },
    chain: alarm
      ? { state: "broken", detail: `Its machine sent a conflicting history. ${alarm}` }
      : {
          state: "received",
          detail:
            "The overseer verified each record before storing it. To check what is stored now, export the chain and verify the export.",
        },
    concerns: [
      ...(report?.trouble ? [`Its records cannot be sent: ${report.trouble}`] : []),
      ...(isSilent ? ["It was running, but its machine has stopped reporting."] : []),
    ],
  };
}
