// `lorica init` allows the hosts of a repository's git remotes, because the user chose them. But an agent can
// add remotes too, so this file keeps track of the ones that may be an agent's.
import { isAgentRemote, recordAgentRemote, wasCreatedWhileWritable } from "./store.js";

/** The names and URLs of the remotes in a git config's text. */
export function parseGitRemotes(config: string): [name: string, url: string][] {
  const remotes: [string, string][] = [];
  let remote: string | undefined;
  for (const line of config.split("\n")) {
    const text = line.trim();
    if (text.startsWith("["))
      remote = /^\[remote "([^"]*)"\]/i
        .exec(text)?.[1]
        ?.replace(/[^\w.-]/g, "_")
        .slice(0, 40);
    const url = /^(?:push)?url\s*=\s*"?([^"\s]+)/i.exec(text)?.[1];
    if (remote && url) remotes.push([remote, url]);
  }
  return remotes;
}

/** Records the URLs that a run adds to a git config. Call it before the config is written. */
export function recordNewRemotes(home: string, before: string, after: string): void {
  const known = new Set(parseGitRemotes(before).map(([, url]) => url));
  for (const [, url] of parseGitRemotes(after)) if (!known.has(url)) recordAgentRemote(home, url);
}

/** Whether a run added this URL to a git config, or could have created the whole repository. */
export function mayBeAgentRemote(home: string, gitFolder: string, url: string): boolean {
  return isAgentRemote(home, url) || wasCreatedWhileWritable(home, gitFolder);
}
