import { BlockList, isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import { CONSOLE_ADDRESS } from "../../base/urls.js";
import { readSystemFile } from "../boundary/system-files.js";

// Loopback, private, shared, link-local, multicast and reserved ranges, and tunnels that embed IPv4.
const NOT_PUBLIC = [
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"],
  ...["192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3"],
  "168.63.129.16/32", // Azure's host agent.
  ...["::/96", "64:ff9b:1::/48", "100::/64", "2001::/32", "2002::/16", "fc00::/7", "fe80::/9", "ff00::/8"],
];
const NAT64 = "64:ff9b::";

let notPublic: BlockList | undefined;

function blockList(): BlockList {
  const list = new BlockList();
  for (const range of NOT_PUBLIC) {
    const [network = "", bits] = range.split("/");
    list.addSubnet(network, Number(bits), isIPv4(network) ? "ipv4" : "ipv6");
    if (isIPv4(network)) list.addSubnet(NAT64 + network, 96 + Number(bits), "ipv6");
  }
  return list;
}

/** Converts an IPv4-mapped IPv6 address to plain IPv4. Any other address is returned unchanged. */
export function unmapIPv4(address: string): string {
  return address.replace(/^::ffff:(?=\d+\.)/i, "");
}

export function reachesLoopback(address: string): boolean {
  // Connecting to the unspecified address reaches the loopback too.
  return address.startsWith("127.") || ["::1", "0.0.0.0", "::"].includes(address);
}

/** True for the address of the operator's console, in any spelling. No rule can allow it. */
export function isConsole(address: string): boolean {
  const list = new BlockList();
  list.addAddress(CONSOLE_ADDRESS);
  return list.check(address, isIPv4(address) ? "ipv4" : "ipv6");
}

/**
 * True if an allowed name may resolve to this address without a rule for the address itself. Private ranges
 * and this machine's own addresses are not public, so DNS cannot be used to point an allowed name at them.
 */
export function isPublic(address: string): boolean {
  notPublic ??= blockList();
  if (address.includes("%") || notPublic.check(address, isIPv4(address) ? "ipv4" : "ipv6")) return false;
  return !Object.values(networkInterfaces()).some((own) => own?.some((entry) => entry.address === address));
}

let listening = { ports: new Set<number>(), readAt: Number.NEGATIVE_INFINITY };

/** True if a service on the host listens on this port. It reads the kernel's table, and contacts nothing. */
export function hostListensOn(port: number): boolean {
  if (performance.now() - listening.readAt > 500) {
    const table = ["tcp", "tcp6"].map((name) => readSystemFile(`/proc/net/${name}`)).join("\n");
    const ports = Array.from(table.matchAll(/:([0-9A-F]{4}) 0+:0000 0A /g), ([, hex = ""]) =>
      Number.parseInt(hex, 16),
    );
    listening = { ports: new Set(ports), readAt: performance.now() };
  }
  return listening.ports.has(port);
}
