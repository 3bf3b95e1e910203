import type { Constitution } from "../../policy/constitution/model.js";
import { Access, placeOf } from "../egress/access.js";

// Stricter than git and curl, so that neither can read another host out of a URL that matches.
const URL_FORM = /^(https?|ssh|git):\/\/(?:[\w.-]+@)?([a-z0-9.-]+)(?::(\d+))?\//;
const SCP_FORM = /^(?:[\w.-]+@)?([a-z0-9.-]+):(?!\/\/|:)[^@[]*$/;
const PORTS: Readonly<Record<string, number>> = { http: 80, https: 443, ssh: 22, git: 9418 };

/** Whether a remote's URL leads to this machine's files, or to a host that the agent may reach anyway. */
export function isReachableRemote({ network, credentials }: Constitution, url: string): boolean {
  if (/^(?:file:\/\/\/)?[^:]*$/.test(url)) return true;
  const [, scheme = "ssh", host = SCP_FORM.exec(url)?.[1], port = PORTS[scheme]] = URL_FORM.exec(url) ?? [];
  if (host === undefined) return false;
  const isRouted = Object.values(credentials).some(
    ({ kind, url: upstream }) => kind === "git" && placeOf(upstream).host === host,
  );
  return (
    isRouted || new Access(network, credentials, () => 0).ruleFor({ host, port: Number(port) }) === "allow"
  );
}
