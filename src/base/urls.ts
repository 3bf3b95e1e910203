// Hosts, ports and the credentials that URLs carry. The web pages import this, so it imports nothing.

// A password may hold a bare "@", so the login runs to the last one before the path. An ssh login name is no secret.
const URL_LOGIN = /:\/\/(?!(?<=ssh:\/\/)[\w.-]{1,64}@[^\s/@]*(?:[/\s]|$))(?:(?![,|]\w+:\/\/)[^\s/?#])*@/g;
const CONDA_TOKEN = /(?<=:\/\/[^\s/]{1,256})\/t\/[\w-]+(?=[/\s"']|$)/g;
// The second form is a token alone. It does not match `git@host:path`.
const BARE_LOGIN =
  /(?:^|[\s,|/])[^\s,|/@:]+:[^\s,|/@]*@|(?:^|[\s,|])[^\s,|/@:]+@[\w.-]+(?::\d+)?(?:[\s,|/]|$)/;

/**
 * Where the console listens on Linux. No warden dials it, whatever is allowed and whichever home or user it serves.
 * Other systems have only one loopback address, and no sandbox.
 */
export const CONSOLE_ADDRESS = "127.76.0.1";

export function hostAndPort(host: string, port: number | undefined): string {
  if (port === undefined) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** `fetch` refuses a URL with a login in it, so that goes into a header. */
export function takeLogin(given: string): { url: URL; headers: Record<string, string> } {
  const url = new URL(given);
  if (!url.username && !url.password) return { url, headers: {} };
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
  url.username = url.password = "";
  return { url, headers: { authorization: `Basic ${login}` } };
}

/** Removes the user name and password from each URL in `text`, and the token from a conda channel. */
export function withoutLogins(text: string): string {
  return text.replace(URL_LOGIN, "://").replace(CONDA_TOKEN, "");
}

/** Whether a list of registries holds a login in any form. Go takes a URL with no scheme, and npm one with no slashes. */
export function hasLogin(registries: string): boolean {
  return withoutLogins(registries) !== registries || BARE_LOGIN.test(registries);
}
