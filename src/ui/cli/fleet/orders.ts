// The `fleet` commands that give and list orders: `contain`, `release`, `constitution` and `orders`.

import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { redactText } from "../../../base/secrets.js";
import type { ChainDetail } from "../../../fleet/member/api-types.js";
import type { FleetLink } from "../../../fleet/member/link.js";
import {
  chainPath,
  fetchAllPages,
  fetchHolds,
  pollUntil,
  sendOrder,
} from "../../../fleet/member/operator-api.js";
import {
  findFutureOrderTime,
  findNarrowerConstitutions,
  isKnownToOverseer,
  readConstitutionToPublish,
  waitForDelivery,
} from "../../../fleet/member/order-checks.js";
import { EVERYONE, parseMemberId, TARGET, wardenOf } from "../../../policy/orders/names.js";
import type { Order } from "../../../policy/orders/orders.js";
import { listFirstFew } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import { parseLevel } from "../arguments/numbers.js";
import { localClock, localDay } from "../arguments/times.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";
import { withLink } from "./common.js";

interface Flags {
  readonly all?: boolean;
  readonly reason?: string;
}

export async function contain(given: string, named: string | undefined, flags: Flags): Promise<void> {
  const [level, target] = [parseLevel(given), parseTarget(named, flags)];
  if (level === 0) return release(named, flags);
  await withLink("person", async (link) => {
    const serial = await sendOrder(link, {
      act: "hold",
      target,
      level,
      reason: redactText(flags.reason ?? "", []),
    });
    print(`Holding ${describeTarget(target)} at ${levelName(level)}.`);
    await reportDelivery(link, target, serial);
  });
}

export async function release(named: string | undefined, flags: Flags): Promise<void> {
  const target = parseTarget(named, flags);
  await withLink("person", async (link) => {
    const fetchChain = (): Promise<ChainDetail> => link.call("GET", chainPath(target));
    const agent = target.includes(".") ? await fetchChain() : undefined;
    const reason = redactText(flags.reason ?? "", []);
    warnIfBackdated(await fetchHolds(link), "hold", target);
    const serial = await sendOrder(link, {
      act: "hold",
      target,
      level: 0,
      reason,
      ...(agent && { release_within: agent.size }),
    });
    print(`Releasing ${describeTarget(target)}.`);
    const isDelivered = await reportDelivery(link, target, serial);
    const others = await fetchHolds(link);
    if (others.length > 0)
      printNote("These holds remain:", ...others.map((order) => `  ${describeOrder(order)}`));
    if (
      !agent ||
      !isDelivered ||
      others.some(({ statement }) => [EVERYONE, wardenOf(target)].includes(statement.target))
    )
      return;
    const { report } = await pollUntil(fetchChain, ({ report }) => !report?.level);
    if (!report?.level) return;
    printNote(
      `lorica: ${target} is still at ${levelName(report.level)} (${report.cause})`,
      "  a release is ignored if the agent has newer records, or its machine pinned another --signer",
    );
    process.exitCode = EXIT.checkFailed;
  });
}

export async function constitution(
  file: string | undefined,
  flags: { readonly for?: string; readonly all?: boolean; readonly off?: boolean },
): Promise<void> {
  if (Boolean(flags.off) === (file !== undefined))
    throw new LoricaError("USAGE", "name the constitution's file, or give --off");
  const target = parseTarget(flags.for, flags);
  const source = file === undefined ? undefined : await readConstitutionToPublish(file);
  const { hash = null, privileged = [] } = source ?? {};
  await withLink("person", async (link) => {
    const earlier = await fetchAllPages<Order>(link, "/v1/orders");
    warnIfBackdated(earlier, "constitution", target);
    const serial = await sendOrder(link, { act: "constitution", target, hash }, source?.text);
    print(
      `${hash ? `Making ${hash.slice(0, 12)}` : "Withdrawing"} the constitution of ${describeTarget(target)}. Runs under way keep theirs.`,
    );
    await reportDelivery(link, target, serial);
    if (privileged.length > 0)
      printNote(
        `It sets ${listFirstFew(privileged)}, so runs start under it only on machines that you invited or that pinned your key.`,
      );
    const narrower = findNarrowerConstitutions(earlier, target);
    if (narrower.length > 0)
      printNote(
        "These narrower constitutions remain, and come first:",
        ...narrower.map((order) => `  ${describeOrder(order)}`),
      );
    if (target.includes(".") && !(await isKnownToOverseer(link, target)))
      printNote(`lorica: no agent ${target} has been seen yet; lorica fleet status lists them`);
  });
}

function warnIfBackdated(earlier: readonly Order[], act: "hold" | "constitution", target: string): void {
  const latestMs = findFutureOrderTime(earlier, act, target);
  if (latestMs === undefined) return;
  printNote(
    `lorica: an earlier order for ${describeTarget(target)} is dated ${new Date(latestMs).toISOString()}, which is ahead of this clock`,
    "  machines that pinned its signer may ignore this order; check both clocks, and give it again after that time",
  );
}

export async function list(flags: { readonly json?: boolean }): Promise<void> {
  const orders = await withLink("person", (link) => fetchAllPages<Order>(link, "/v1/orders"));
  if (flags.json) printJson(orders);
  else if (orders.length === 0) printNote("No order has been given.");
  else for (const order of orders) print(describeOrder(order));
}

export function describeOrder({ serial: time, statement }: Order): string {
  return `${localDay(time)} ${localClock(time)}  ${parseMemberId(statement.who)?.name} ${describeAct(statement)}`;
}

function describeAct(statement: Order["statement"]): string {
  const target = describeTarget(statement.target);
  switch (statement.act) {
    case "hold":
      return `${statement.level > 0 ? `held ${target} at ${levelName(statement.level)}` : `released ${target}`}${statement.reason && `: ${statement.reason}`}`;
    case "constitution":
      return `${statement.hash ? `made ${statement.hash.slice(0, 12)}` : "withdrew"} the constitution of ${target}`;
    case "answer":
      return `${statement.approve ? "approved" : "denied"} ${statement.subject} for ${target}`;
    case "expect":
      return `required ${statement.expectation ? `a quote over code ${statement.expectation.code.slice(0, 12)}` : "no quote"} of ${statement.target}`;
  }
}

function describeTarget(target: string): string {
  if (target === EVERYONE) return "every agent";
  return target.includes(".") ? target : `every agent on ${target}`;
}

/** The user must name a target or pass `--all`, because no default would be safe. */
function parseTarget(named: string | undefined, { all }: Flags): string {
  if (Boolean(all) === (named !== undefined))
    throw new LoricaError(
      "USAGE",
      "name an agent or a warden, or else give --all",
      "lorica fleet status lists them",
    );
  if (named === undefined || TARGET.test(named)) return named ?? EVERYONE;
  throw new LoricaError(
    "USAGE",
    `${JSON.stringify(named)} is neither WARDEN nor WARDEN.AGENT`,
    "lorica fleet status lists them",
  );
}

/** Prints how many machines received the order. Returns true if all of them did. */
async function reportDelivery(link: FleetLink, target: string, serial: number): Promise<boolean> {
  const { machines, missing } = await waitForDelivery(link, target, serial);
  print(`  received by ${machines - missing.length} of ${count(machines, "machine")}`);
  if (missing.length > 0)
    printNote(
      `lorica: not received by ${listFirstFew(missing.map(({ name }) => name))}; a machine that is idle or cut off gets it when it is back`,
    );
  if (missing.some((warden) => warden.in_touch)) process.exitCode = EXIT.checkFailed;
  return missing.length === 0;
}
