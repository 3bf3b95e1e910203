import { isIP } from "node:net";
import type { HostRule } from "../../policy/constitution/hosts.js";
import { allowsAddress, allowsName } from "../../policy/constitution/hosts.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { Level } from "../../policy/containment/standing.js";
import { LEVEL_NAMES } from "../../record/events.js";

/** A name or an address. Without a port, any of its ports. */
export interface Place {
  readonly host: string;
  readonly port?: number | undefined;
}

export function placeOf(address: string): Place & { readonly port: number } {
  const { hostname, port, protocol } = new URL(address);
  return {
    host: hostname.replace(/^\[|\]$|\.$/g, ""),
    port: Number(port || (protocol === "https:" ? 443 : 80)),
  };
}

function covers(rules: readonly HostRule[], { host, port }: Place): boolean {
  return isIP(host) ? allowsAddress(rules, host, port ?? 0) : allowsName(rules, host, port);
}

/** Which hosts can be reached, at the agent's present level. */
export class Access {
  /** Every rule that the constitution has for a host. */
  readonly named: HostRule[];
  /** The upstreams that a credential route replaces. One that stores code has other uses, and is not among them. */
  readonly #routed: readonly (readonly [name: string, rule: HostRule])[];

  constructor(
    readonly policy: Constitution["network"],
    credentials: Constitution["credentials"],
    private readonly currentLevel: () => Level,
  ) {
    this.named = [...policy.allow, ...policy.ask];
    this.#routed = Object.entries(credentials)
      .filter(([, { kind }]) => !["git", "npm", "pypi"].includes(kind))
      .map(([name, { url }]) => [
        name,
        { ...placeOf(url), kind: isIP(placeOf(url).host) ? "address" : "name" },
      ]);
  }

  get level(): Level {
    return this.currentLevel();
  }

  ruleFor(place: Place): "allow" | "ask" | undefined {
    if (covers(this.policy.ask, place)) return "ask";
    return covers(this.policy.allow, place) ? "allow" : undefined;
  }

  /** Why the agent may not go there by itself, whatever is allowed, if so. */
  directRoute(place: Place): string | undefined {
    const [name] = this.#routed.find(([, rule]) => covers([rule], place)) ?? [];
    return name && `reached only through the credential route ${name}`;
  }

  isEssential(place: Place): boolean {
    return covers(this.policy.essential, place);
  }

  /** Why the level keeps the agent from there, if it does. */
  containment(place: Place): string | undefined {
    const { level } = this;
    if (level < 2 || (level === 2 && this.isEssential(place))) return undefined;
    return `L${level} ${LEVEL_NAMES[level]}: ${level === 2 ? "not an essential host" : "the network is cut"}`;
  }
}
