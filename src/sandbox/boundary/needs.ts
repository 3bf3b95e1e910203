// Reads from the ledger which hosts, paths and tools a past run used.
import { hostAndPort } from "../../base/urls.js";
import type { Ledger } from "../../ledger/ledger.js";
import { runsStartedBy } from "../../ledger/runs.js";
import type { RunNeeds, UsedAccess } from "../../policy/constitution/narrow.js";
import type { RunEvent, UntimedRunEvent } from "../../record/activity.js";
import { CALL_KINDS } from "../../record/calls.js";
import { type Decoded, type DecodedAs, decode, isKind } from "../../record/decode.js";

/** Collects what a recorded run and its MCP servers used of their policy, and what they were refused. */
export async function readRunNeeds(ledger: Ledger, opening: DecodedAs<"run/open">): Promise<RunNeeds> {
  const needs: RunNeeds = {
    workspace: opening.workspace,
    agent: { hosts: new Set(), written: new Set() },
    servers: new Map(),
    acceptedPorts: new Set(),
    tools: new Set(),
    requests: new Map(),
    refused: new Set(),
    used: { calls: 0, tokens: 0, cost: 0 },
  };
  const noteRequest = (route: string, request: string): void => {
    needs.requests.set(route, (needs.requests.get(route) ?? new Set<string>()).add(request));
  };
  const noteEvent = (event: RunEvent, reach: UsedAccess, server?: string): void => {
    const key = (own: string, servers: string): string => (server ? `servers.${server}.${servers}` : own);
    const access = event.op === "read" ? "read" : "write";
    if (event.needs)
      needs.refused.add(
        `${"host" in event ? key("network.allow", "hosts") : key(`files.${access}`, access)}: ${event.needs}`,
      );
    if (event.refused || ("path" in event && "error" in event)) return;
    if (event.op === "accept") needs.acceptedPorts.add(event.port ?? 0);
    // A loopback connection without an `address` stayed inside the sandbox, so it needs no rule.
    else if (event.op === "connect" && (event.address || !/^(?:127\.|::|0\.)/.test(event.host))) {
      reach.hosts.add(hostAndPort(event.host, event.port));
      // A private address needs a rule too.
      if (event.address) reach.hosts.add(hostAndPort(event.address, event.port));
    } else if (event.op === "request") noteRequest(event.route ?? "", event.request ?? "");
    else if (event.op === "move") for (const path of [event.path, event.to]) reach.written.add(path);
    else if (event.op === "write" || event.op === "mkdir" || event.op === "remove")
      reach.written.add(event.path);
  };

  for await (const { event: own, server } of eventsOfRun(ledger, opening)) {
    const call = isKind(own, CALL_KINDS) ? own : undefined;
    const reach = server
      ? (needs.servers.get(server) ?? { hosts: new Set(), written: new Set() })
      : needs.agent;
    if (server) needs.servers.set(server, reach);
    // A folder with masked files counts as written, because allowing it only for reading would show its
    // secrets.
    if (own.kind === "run/open") for (const path of own.masked ?? []) reach.written.add(path);
    if (own.kind === "run/activity") for (const event of own.events) noteEvent(event, reach, server);
    if (call?.kind === "gate/outcome") needs.used = call.used;
    if (call?.kind === "gate/refusal" && call.rule === "default")
      needs.refused.add(`tools.allow: ${call.tool}`);
    if (call?.host || (own.kind === "run/open" && own.host)) needs.hostTools ??= new Map();
    if (call?.kind !== "gate/intent") continue;
    if (call.host && call.model === undefined) needs.hostTools?.set(call.tool, call.rule === "default");
    const [route = "", ...request] = call.target?.split(" ") ?? [];
    if (call.target === undefined) needs.tools.add(call.tool);
    else if (request.length > 0) noteRequest(route, request.join(" "));
  }
  return needs;
}

/**
 * The paths that a recorded run and its MCP servers were seen to change, and to move from or to. `rewritten` has
 * those whose original file was opened for writing, perhaps after it had been renamed.
 */
export async function pathsChangedBy(
  ledger: Ledger,
  opening: DecodedAs<"run/open">,
): Promise<Record<"changed" | "moved" | "rewritten", Set<string>>> {
  const [changed, moved, rewritten] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const renamedFrom = new Map<string, string | undefined>();
  const originOf = (path: string): string | undefined =>
    changed.has(path) || moved.has(path) ? renamedFrom.get(path) : path;
  for await (const { event: entry } of eventsOfRun(ledger, opening)) {
    if (entry.kind === "run/quarantine")
      for (const { path, movedTo = path } of entry.quarantined) moved.add(path).add(movedTo);
    for (const event of entry.kind === "run/activity" ? entry.events : []) {
      const paths = pathsChangedIn(event);
      const [[, subject = ""] = []] = paths;
      const origin = originOf(subject);
      renamedFrom.delete(subject);
      if (origin && event.op === "write") rewritten.add(origin);
      if (subject && event.op === "move") renamedFrom.set(event.to, origin);
      for (const [how, path] of paths) (how === "moved" ? moved : changed).add(path);
    }
  }
  return { changed, moved, rewritten };
}

/** The paths that one event changed or moved. A refused or failed event has none. */
export function pathsChangedIn(event: UntimedRunEvent): [how: "changed" | "moved", path: string][] {
  if (event.refused || !("path" in event) || event.op === "exec" || event.op === "read") return [];
  if ("error" in event) return [];
  return event.op === "move"
    ? [
        ["moved", event.path],
        ["moved", event.to],
      ]
    : [["changed", event.path]];
}

async function* eventsOfRun(
  ledger: Ledger,
  opening: DecodedAs<"run/open">,
): AsyncIterable<{ event: Decoded; server?: string | undefined }> {
  const servers = (await runsStartedBy(ledger, opening)).filter(({ server }) => server);
  for (const each of [opening, ...servers])
    for await (const { record } of ledger.read({ session: each.record.id }))
      yield { event: decode(record), server: each === opening ? undefined : each.server?.name };
}
