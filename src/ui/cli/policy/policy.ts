// `lorica policy show`, `trust`, `forget` and `schema`.

import { shellWord } from "../../../base/display.js";
import { errorCode, LoricaError } from "../../../base/errors.js";
import { stringifyExact } from "../../../base/exact-json.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { tracePath } from "../../../base/paths.js";
import { isJsonMapping, toPolicyDocument } from "../../../policy/constitution/document.js";
import type { Constitution, PolicySource } from "../../../policy/constitution/model.js";
import { defaultConstitution } from "../../../policy/constitution/settings.js";
import { readStoredPolicy } from "../../../policy/constitution/store.js";
import { loadGoverningConstitution, loadImposedConstitution } from "../../../policy/orders/governing.js";
import { recordPolicyForgotten, recordPolicyTrusted } from "../../../warden/operator/policy-trust.js";
import { findPolicyWarnings } from "../../../warden/operator/policy-warnings.js";
import { EXIT, print, printError, printJson, printNote } from "../terminal/output.js";

const LABEL_WIDTH = 18;

type Row = readonly [label: string, value: string];

export async function show(
  hash: string | undefined,
  options: { policy?: string; agent?: string; json?: boolean },
): Promise<void> {
  if (hash !== undefined && options.policy !== undefined) {
    throw new LoricaError("USAGE", "give a hash or --policy, not both");
  }
  if (hash !== undefined) return showStored(hash, options.json);
  const flags = { policy: options.policy };
  const constitution = await loadGoverningConstitution({
    home: resolveHome(),
    agent: resolveAgent(options.agent),
    cwd: process.cwd(),
    flags,
  });
  if (options.json) printJson(constitution);
  else print(...describeCurrent(constitution));
}

export async function trust(
  file: string | undefined,
  options: { dryRun?: boolean; agent?: string; json?: boolean },
): Promise<void> {
  const { findProfileSource } = await import("../../../agents/hosts/profile/profile-file.js");
  const profileSource = file === undefined ? undefined : findProfileSource(file);
  if (profileSource) return trustProfileFile(profileSource, options);
  const { findNearMisses } = await import("../../../policy/tools/near-misses.js");
  const { reviewPolicy } = await import("../../../policy/constitution/trust.js");
  const review = await reviewPolicy({ home: resolveHome(), cwd: process.cwd(), file });
  if (options.json) printJson(review.constitution);
  else print(...describeCurrent(review.constitution));
  const warnings = [...findPolicyWarnings(review.constitution), ...findNearMisses(review.constitution.tools)];
  printNote(...warnings.map((warning) => `lorica: ${warning}`));
  if (options.dryRun) return printNote("It is valid. Without --dry-run, this command trusts it.");
  await recordPolicyTrusted(options.agent, review.path, review.constitution);
  review.trust();
  printNote(`Trusted ${review.path}`);
  await warnIfFleetOverrides(options.agent);
}

async function trustProfileFile(
  source: PolicySource,
  options: { dryRun?: boolean; agent?: string; json?: boolean },
): Promise<void> {
  const { describeExposure } = await import("../../../agents/hosts/profile/exposure.js");
  const { parseProfile } = await import("../../../agents/hosts/profile/parse.js");
  const { trustProfile } = await import("../../../policy/constitution/trust.js");
  const exposure = { from: [withTarget(source.path)], ...describeExposure(parseProfile(source), withTarget) };
  if (options.json) printJson(exposure);
  else print(...aligned(Object.entries(exposure).flatMap(([label, values]) => rows(label, values))));
  if (options.dryRun) return printNote("It is valid. Without --dry-run, this command trusts it.");
  // The text is stored like a constitution's, so that `lorica policy show HASH` prints what was trusted.
  await recordPolicyTrusted(options.agent, source.path, { ...defaultConstitution(), sources: [source] });
  trustProfile(resolveHome(), source);
  printNote(`Trusted ${source.path}`);
}

export async function warnIfFleetOverrides(given: string | undefined): Promise<void> {
  const place = { home: resolveHome(), agent: resolveAgent(given), cwd: process.cwd(), flags: {} };
  // Ignore errors here. If the fleet's orders are unavailable, the next run reports that.
  if (await loadImposedConstitution(place).catch(() => undefined))
    printNote(`lorica: agent ${place.agent} runs under its fleet's constitution, and not under this file`);
}

export async function forget(file: string | undefined, options: { agent?: string }): Promise<void> {
  const { forgetPolicy } = await import("../../../policy/constitution/trust.js");
  const path = forgetPolicy({ home: resolveHome(), cwd: process.cwd(), file });
  await recordPolicyForgotten(options.agent, path);
  printNote(`Forgot ${path}`);
}

export async function schema(): Promise<void> {
  printJson((await import("../../../policy/constitution/schema.js")).jsonSchema());
}

function showStored(hash: string, json = false): void {
  try {
    const kept = readStoredPolicy(resolveHome(), hash);
    if (json) {
      printJson({ ...kept, text: undefined });
      return;
    }
    print(...aligned([["hash", kept.hash], ...describeGrants(kept.policy, (path) => path)]));
    for (const { path, text } of kept.sources) {
      print(
        "",
        `==> ${path} <==`,
        ...text
          .replace(/^\ufeff/, "")
          .trimEnd()
          .split(/\r?\n/),
      );
    }
  } catch (error) {
    if (errorCode(error) !== "POLICY_ALTERED") throw error;
    printError(error);
    process.exitCode = EXIT.checkFailed;
  }
}

function describeCurrent(constitution: Constitution): string[] {
  const files = constitution.sources.map(({ path }) => withTarget(path));
  return aligned([
    ...rows("from", files.length > 0 ? files : ["no file: the defaults"]),
    ...describeGrants(constitution, withTarget),
  ]);
}

/**
 * Shows where a symlink leads. A harmless-looking path can point anywhere, and the user should see that
 * before trusting it.
 */
function withTarget(path: string): string {
  const { real } = tracePath(path);
  return real === path ? path : `${path} -> ${real}`;
}

/** One row for each setting that differs from the default. */
function describeGrants(
  policy: Omit<Constitution, "sources">,
  describePath: (path: string) => string,
): Row[] {
  const flatten = (key: string, value: unknown): Row[] => {
    if (!isJsonMapping(value))
      return rows(
        key,
        key.endsWith(".command")
          ? [[value].flat().map(String).map(shellWord).join(" ")]
          : [value].flat().flatMap((item) => String(item).trimEnd().split("\n")),
      );
    const members = Object.entries(value);
    if (key === "environment.set")
      return rows(
        key,
        members.map(([name, member]) => `${name}=${member}`),
      );
    if (key === "tools.schemas")
      return rows(
        key,
        members.map(([name, member]) => `${name}: ${stringifyExact(member)}`),
      );
    return members.flatMap(([name, member]) => flatten(key ? `${key}.${name}` : name, member));
  };
  const hasNoHost = policy.network.allow.length === 0;
  return [
    ...(hasNoHost ? rows("network.allow", ["no host"]) : []),
    ...flatten("", toPolicyDocument(policy, describePath)),
  ];
}

function rows(label: string, values: readonly string[]): Row[] {
  return values.map((value, index) => [index === 0 ? label : "", value]);
}

function aligned(all: readonly Row[]): string[] {
  const width = Math.max(LABEL_WIDTH, ...all.map(([label]) => label.length));
  return all.map(([label, value]) => `${label.padEnd(width)} ${value}`);
}
