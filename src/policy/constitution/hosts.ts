// Parses the host rules of `network.allow` and similar keys, and matches names and addresses against them.
// Both sides are normalized first, so that another spelling of a host cannot get around a rule.
import { isIPv4, isIPv6 } from "node:net";
import { domainToASCII } from "node:url";
import { redactText } from "../../base/secrets.js";
import { hostAndPort } from "../../base/urls.js";
import { invalidPolicy } from "./errors.js";

const NAME_LENGTH_MAX = 253;
const LABEL = /^(?!-)[a-z0-9_-]{1,63}(?<!-)$/;
/** Resolvers treat a name that ends in a number, such as `127.1` or `0x7f000001`, as an address. */
const NUMERIC_END = /(?:^|\.)(?:\d+|0x[0-9a-f]*)\.?$/i;
/** A top-level domain, or a common second-level domain under a country's, such as `co.uk`. */
const PUBLIC_SUFFIX = /^(?:[^.]+|(?:ac|co|com|edu|gov|net|org)\.[a-z]{2})$/;
const SCHEME_PORTS = new Map([
  ["http", "80"],
  ["https", "443"],
  ["ws", "80"],
  ["wss", "443"],
  ["ssh", "22"],
  ["git", "9418"],
]);
const SYNTAX_HINT =
  'write a host as example.com, example.com:443, "*.example.com", 192.0.2.1:443 or "[2001:db8::1]:443"';

export interface HostRule {
  /** `subdomains` covers the names under `host`, at any depth, but not `host` itself. */
  readonly kind: "name" | "subdomains" | "address";
  /** Lower-case ASCII without a trailing dot, or an address in its shortest form without brackets. */
  readonly host: string;
  /** Undefined if the rule covers every port. */
  readonly port?: number;
}

export function parseHostRule(text: string): HostRule {
  rejectNonHost(text);
  const [host, portText] = splitPort(text);
  const rule = parseHost(host);
  if (portText !== undefined) return { ...rule, port: parsePort(portText) };
  if (isLoopback(rule)) {
    throw invalidPolicy(
      `"${text}" needs a port: without one it would open every service on this machine`,
      `name the service's port, as in "${formatHostRule({ ...rule, port: 8080 })}"`,
    );
  }
  return rule;
}

export function addHost(rules: HostRule[], text: string): void {
  const rule = parseHostRule(text);
  if (!rules.some((other) => formatHostRule(other) === formatHostRule(rule))) rules.push(rule);
}

/** Formats a rule as `--allow-host` takes it. */
export function formatHostRule({ kind, host, port }: HostRule): string {
  const name = kind === "subdomains" ? `*.${host}` : host;
  return hostAndPort(name, port);
}

export function parsePort(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text) && Number(text) <= 65535) return Number(text);
  throw invalidPolicy(`"${text}" is not a port`, "a port is one whole number from 1 to 65535");
}

/** Whether a rule allows this host name on `port`, or on any port if `port` is undefined. */
export function allowsName(rules: readonly HostRule[], name: string, port?: number): boolean {
  const asked = normalizeName(name);
  if (asked === undefined) return false;
  return rules.some(
    (rule) =>
      (port === undefined || coversPort(rule, port)) &&
      (rule.kind === "subdomains"
        ? asked.endsWith(`.${rule.host}`)
        : rule.kind === "name" && asked === rule.host),
  );
}

/**
 * Whether a rule allows this IP address itself. An address that an allowed name resolves to does not count,
 * except that a localhost name allows 127.0.0.1 and ::1.
 */
export function allowsAddress(rules: readonly HostRule[], address: string, port: number): boolean {
  const asked = normalizeAddress(address);
  const isLocalhost = asked === "127.0.0.1" || asked === "::1";
  return rules.some(
    (rule) =>
      coversPort(rule, port) &&
      (rule.kind === "address" ? rule.host === asked : isLocalhost && isLoopback(rule)),
  );
}

export function isLoopback({ kind, host }: HostRule): boolean {
  return kind === "address" ? host === "::1" || host.startsWith("127.") : /(?:^|\.)localhost$/.test(host);
}

/** Extracts `HOST[:PORT]` from a URL or from git's `user@host:path`. The result is not validated. */
export function hostOfLocation(location: string): string | undefined {
  if (!location.includes("://")) {
    const host = /^(?:[^\s@/]+@)?(\[[\da-f:]+\]|[^\s@/:[]{2,}):(?!:)[^@]*$/i.exec(location)?.[1];
    return host && `${host}:22`;
  }
  if (!URL.canParse(location)) return undefined;
  const url = new URL(location);
  const port = url.port || SCHEME_PORTS.get(url.protocol.slice(0, -1).replace(/^\w+\+/, ""));
  return url.hostname ? url.hostname + (port ? `:${port}` : "") : undefined;
}

function coversPort(rule: HostRule, port: number): boolean {
  return rule.port === undefined || rule.port === port;
}

/** Rejects a list, an address range, a URL or a login, and says what to write instead. */
function rejectNonHost(text: string): void {
  const shown = `"${redactText(text, [])}"`;
  if (/[\s,]/.test(text))
    throw invalidPolicy(`${shown} is not one host`, "give each host by itself, without spaces");
  if (/^[\da-f.:]+\/\d+$/i.test(text))
    throw invalidPolicy(`${shown} is a range`, "name each address by itself");
  if (!/[/@]/.test(text)) return;
  const isSchemeless = /^[^@:/]+(?::\d+)?\//.test(text) || /@[^:]*(?::\d+)?$/.test(text);
  const host = hostOfLocation(isSchemeless && !text.includes("://") ? `any://${text}` : text);
  // The text is not repeated in the error, because a password could be anywhere in a malformed address.
  throw invalidPolicy("expected a host, not a URL or a login", host ? `write "${host}"` : SYNTAX_HINT);
}

function splitPort(text: string): [host: string, port?: string] {
  const [, bracketed = "", port] = /^\[([^\]]*)\](?::(.*))?$/.exec(text) ?? [];
  // The first call of isIPv6 takes milliseconds, so it is skipped unless there are brackets.
  if (bracketed && isIPv6(bracketed)) return [bracketed, port];
  if (/^::1:\d+$/.test(text)) throw invalidPolicy(`"${text}" is ambiguous`, `write "[::1]:${text.slice(4)}"`);
  const parts = text.split(":");
  return parts.length === 2 ? [parts[0] ?? "", parts[1]] : [text];
}

function parseHost(text: string): HostRule {
  const address = normalizeAddress(text);
  if (address === "::" || address?.startsWith("0.")) {
    throw invalidPolicy(
      `"${text}" is not the address of one host`,
      "for a service on this machine, write 127.0.0.1:PORT",
    );
  }
  if (address !== undefined) return { kind: "address", host: address };
  if (text === "*") throw invalidPolicy('"*" would allow every host', "name the hosts that the agent needs");
  if (/^\.[^.]/.test(text))
    throw invalidPolicy(`"${text}" starts with a dot`, `for its subdomains, write "*${text}"`);
  const isWildcard = text.startsWith("*.");
  const host = normalizeName(isWildcard ? text.slice(2) : text);
  if (host === undefined) {
    const hint = NUMERIC_END.test(text)
      ? "write an IPv4 address as four plain numbers, like 127.0.0.1"
      : SYNTAX_HINT;
    throw invalidPolicy(`"${text}" is not a host name or an address`, hint);
  }
  if (isWildcard && host !== "localhost" && PUBLIC_SUFFIX.test(host)) {
    throw invalidPolicy(
      `"${text}" would allow hosts that anyone can register`,
      `name a domain, as in "*.example.${host}"`,
    );
  }
  return { kind: isWildcard ? "subdomains" : "name", host };
}

function normalizeName(text: string): string | undefined {
  // Checked first, because domainToASCII would also decode `%2e` and cut the name at a slash.
  if (!/^[\w.\u0080-\uffff-]+$/.test(text)) return undefined;
  const name = (/^[\w.-]+$/.test(text) ? text.toLowerCase() : domainToASCII(text)).replace(/\.$/, "");
  const isValid = name.length <= NAME_LENGTH_MAX && name.split(".").every((label) => LABEL.test(label));
  return isValid && !NUMERIC_END.test(name) ? name : undefined;
}

function normalizeAddress(text: string): string | undefined {
  if (!text.includes(":")) return isIPv4(text) ? text : undefined;
  if (!isIPv6(text) || text.includes("%")) return undefined;
  const address = new URL(`http://[${text}]`).hostname.slice(1, -1);
  const mapped = /^::ffff:([\da-f]+):([\da-f]+)$/.exec(address);
  if (!mapped) return address;
  const halves = mapped.slice(1).map((half) => Number.parseInt(half, 16));
  return halves.flatMap((half) => [half >> 8, half & 0xff]).join(".");
}
