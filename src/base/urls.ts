// Hosts, ports, and credentials inside URLs. The web pages import this file, so it must not import Node's
// modules.

// A password may contain a bare "@", so the match runs to the last one before the path. An ssh user name is
// not a secret.
const URL_LOGIN = /:\/\/(?!(?<=ssh:\/\/)[\w.-]{1,64}@[^\s/@]*(?:[/\s]|$))(?:(?![,|]\w+:\/\/)[^\s/?#])*@/g;
const CONDA_TOKEN = /(?<=:\/\/[^\s/]{1,256})\/t\/[\w-]+(?=[/\s"']|$)/g;
// Credentials without a scheme: `user:password@`, or `token@host`. It does not match `git@host:path`.
const BARE_LOGIN =
  /(?:^|[\s,|/])[^\s,|/@:]+:[^\s,|/@]*@|(?:^|[\s,|])[^\s,|/@:]+@[\w.-]+(?::\d+)?(?:[\s,|/]|$)/;

/**
 * The address that the console listens on under Linux. No warden connects to it for an agent, whatever the
 * policy allows and whichever home or user the console serves. Other systems have only one loopback address,
 * and no sandbox.
 */
export const CONSOLE_ADDRESS = "127.76.0.1";

export function hostAndPort(host: string, port: number | undefined): string {
  if (port === undefined) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/**
 * Moves a URL's user name and password into a Basic `authorization` header, because `fetch` refuses such
 * URLs.
 */
export function moveCredentialsToHeader(given: string): { url: URL; headers: Record<string, string> } {
  const url = new URL(given);
  if (!url.username && !url.password) return { url, headers: {} };
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
  url.username = url.password = "";
  return { url, headers: { authorization: `Basic ${login}` } };
}

/** Removes the user name and password from each URL in `text`, and the token from a conda channel. */
export function stripUrlCredentials(text: string): string {
  return text.replace(URL_LOGIN, "://").replace(CONDA_TOKEN, "");
}

/**
 * True if a list of registry URLs contains credentials in any form. Go accepts a URL with no scheme, and npm
 * accepts one with no slashes.
 */
export function hasUrlCredentials(registries: string): boolean {
  return stripUrlCredentials(registries) !== registries || BARE_LOGIN.test(registries);
}
