// A password may hold a bare "@", so the login runs to the last one before the path. An ssh login name is no secret.
const URL_LOGIN = /:\/\/(?!(?<=ssh:\/\/)[\w.-]{1,64}@[^\s/@]*(?:[/\s]|$))(?:(?![,|]\w+:\/\/)[^\s/?#])*@/g;
const CONDA_TOKEN = /(?<=:\/\/[^\s/]{1,256})\/t\/[\w-]+(?=[/\s"']|$)/g;
// The second form is a token alone. It does not match `git@host:path`.
const BARE_LOGIN =
  /(?:^|[\s,|/])[^\s,|/@:]+:[^\s,|/@]*@|(?:^|[\s,|])[^\s,|/@:]+@[\w.-]+(?::\d+)?(?:[\s,|/]|$)/;

/** Removes the user name and password from each URL in `text`, and the token from a conda channel. */
export function withoutLogins(text: string): string {
  return text.replace(URL_LOGIN, "://").replace(CONDA_TOKEN, "");
}

/** Whether a list of registries holds a login in any form. Go takes a URL with no scheme, and npm one with no slashes. */
export function hasLogin(registries: string): boolean {
  return withoutLogins(registries) !== registries || BARE_LOGIN.test(registries);
}
