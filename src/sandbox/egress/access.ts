import { isIP } from "node:net";
import type { HostRule } from "../../policy/constitution/hosts.js";
import { allowsAddress, allowsName } from "../../policy/constitution/hosts.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { Level } from "../../policy/containment/levels.js";
import { LEVEL_NAMES } from "../../record/events.js";

/** A host name or IP address, with a port. Without a port, it stands for any port of that host. */
export interface NetworkTarget {
  readonly host: string;
  readonly port?: number | undefined;
}

/** Extracts the host and port from an HTTP or HTTPS URL. */
export function parseNetworkTarget(address: string): NetworkTarget & { readonly port: number } {
  const { hostname, port, protocol } = new URL(address);
  return {
    host: hostname.replace(/^\[|\]$|\.$/g, ""),
    port: Number(port || (protocol === "https:" ? 443 : 80)),
  };
}

function covers(rules: readonly HostRule[], { host, port }: NetworkTarget): boolean {
  return isIP(host) ? allowsAddress(rules, host, port ?? 0) : allowsName(rules, host, port);
}

/** Decides which hosts the agent can reach, given its constitution and its current containment level. */
export class NetworkAccess {
  /** All of the constitution's `allow` and `ask` rules. */
  readonly allRules: HostRule[];
  /**
   * The upstreams that may be reached only through their credential route. Git hosts and package registries
   * have other uses, so they are not included.
   */
  readonly #routed: readonly (readonly [name: string, rule: HostRule])[];

  constructor(
    readonly policy: Constitution["network"],
    credentials: Constitution["credentials"],
    private readonly currentLevel: () => Level,
  ) {
    this.allRules = [...policy.allow, ...policy.ask];
    this.#routed = Object.entries(credentials)
      .filter(([, { kind }]) => !["git", "npm", "pypi"].includes(kind))
      .map(([name, { url }]) => [
        name,
        { ...parseNetworkTarget(url), kind: isIP(parseNetworkTarget(url).host) ? "address" : "name" },
      ]);
  }

  get level(): Level {
    return this.currentLevel();
  }

  /** Which kind of rule covers a host, if any. `ask` takes precedence. */
  ruleFor(place: NetworkTarget): "allow" | "ask" | undefined {
    if (covers(this.policy.ask, place)) return "ask";
    return covers(this.policy.allow, place) ? "allow" : undefined;
  }

  /**
   * Returns the reason to refuse a direct connection, if the host may be reached only through a credential
   * route. This overrides any `allow` rule.
   */
  routeRefusal(place: NetworkTarget): string | undefined {
    const [name] = this.#routed.find(([, rule]) => covers([rule], place)) ?? [];
    return name && `reached only through the credential route ${name}`;
  }

  /** True if the host stays reachable at level 2. */
  isEssential(place: NetworkTarget): boolean {
    return covers(this.policy.essential, place);
  }

  /** Returns the reason to refuse a connection, if the containment level forbids it. */
  containmentRefusal(place: NetworkTarget): string | undefined {
    const { level } = this;
    if (level < 2 || (level === 2 && this.isEssential(place))) return undefined;
    return `L${level} ${LEVEL_NAMES[level]}: ${level === 2 ? "not an essential host" : "the network is cut"}`;
  }
}
