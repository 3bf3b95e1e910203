// The tool calls that a model route has allowed, from their verdict until their result. An agent with hooks
// or an adapter reports the same calls itself, and this matches the two accounts.
import { isDeepStrictEqual } from "node:util";
import type { AdmittedCall, Permit, Proposal } from "../gate/proposal.js";

const OPEN_MAX = 1024;

export interface RoutedCall extends Pick<Proposal, "tool" | "arguments" | "hostCall"> {
  /** Identifies the call's result in a later request to the model. */
  readonly key: string;
  readonly permit: AdmittedCall;
  /** True if a hook should report the call. */
  readonly expectsHook: boolean;
  isClaimed: boolean;
}

/** Either the permit that now covers both accounts, or the call that the agent's account replaces. */
type Match =
  { readonly permit: Promise<Permit> } | { readonly permit?: undefined; readonly replaced: RoutedCall };

export class RoutedCalls {
  /** Oldest first. */
  readonly #open = new Set<RoutedCall>();

  /** Returns the oldest call if there are now too many. An agent need not send a result for every call. */
  add(call: RoutedCall): RoutedCall | undefined {
    const [oldest] = this.#open.add(call);
    return oldest && this.#open.size > OPEN_MAX && this.#open.delete(oldest) ? oldest : undefined;
  }

  /** Removes the calls that these results belong to. Some servers reuse ids, so the newest call is taken. */
  take<Result extends { readonly key: string }>(results: readonly Result[]): [RoutedCall, Result][] {
    const byKey = new Map<string, RoutedCall[]>();
    for (const call of this.#open) byKey.set(call.key, [...(byKey.get(call.key) ?? []), call]);
    return results.flatMap((result) => {
      const call = byKey.get(result.key)?.pop();
      return call && this.#open.delete(call) ? [[call, result] as [RoutedCall, Result]] : [];
    });
  }

  /** Finds the call that the agent reports, by its id or else by its arguments. Each is matched only once. */
  claim(claim: Proposal): Match | undefined {
    const unclaimed = [...this.#open].filter(({ isClaimed }) => !isClaimed);
    const call =
      unclaimed.findLast(({ hostCall }) => hostCall !== undefined && hostCall === claim.hostCall) ??
      unclaimed.find((each) => isSameCall(each, claim) && isUnchanged(each, claim)) ??
      unclaimed.find((each) => isSameCall(each, claim));
    if (!call) return undefined;
    call.isClaimed = true;
    const { permit } = call;
    if (!isSameCall(call, claim) || !permit.covers(claim, isUnchanged(call, claim))) {
      this.#open.delete(call);
      return { replaced: call };
    }
    const finish: Permit["finish"] = (outcome) => {
      this.#open.delete(call);
      return permit.finish({ ...outcome, source: "claim" });
    };
    return { permit: permit.addAccount(claim).then(() => ({ id: permit.id, finish })) };
  }
}

/** A space after a backslash is kept, because a shell joins the lines without it. */
function trimLine(line: string): string {
  return line.trimEnd().endsWith("\\") ? line : line.trimEnd();
}

/** Agents leave out arguments, add defaults and trim lines. Any other difference makes it another call. */
function isSameCall(routed: RoutedCall, claim: Proposal): boolean {
  const trimmed = (value: unknown): unknown =>
    typeof value === "string" ? value.split("\n").map(trimLine) : value;
  return (
    routed.tool === claim.tool &&
    Object.entries(claim.arguments).every(
      ([name, value]) =>
        !Object.hasOwn(routed.arguments, name) ||
        isDeepStrictEqual(trimmed(value), trimmed(routed.arguments[name])),
    )
  );
}

/**
 * True if the agent reports the arguments that an operator would have seen. Only a profile's hook, which names
 * the call by its id, may leave some out, or add a default that is empty or turned off.
 */
function isUnchanged(routed: RoutedCall, { arguments: reported, hostCall }: Proposal): boolean {
  const isHook = routed.expectsHook && hostCall === routed.hostCall;
  const added = Object.keys(reported).filter((name) => !Object.hasOwn(routed.arguments, name));
  if (isHook) return added.every((name) => !reported[name]);
  return added.length === 0 && Object.keys(routed.arguments).every((name) => Object.hasOwn(reported, name));
}
