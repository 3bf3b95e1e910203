import {
  type Constitution,
  formatHostRule,
  loadAuthoring,
  loadConstitution,
  readKeptPolicy,
} from "../constitution/index.js";
import { errorCode, LoricaError } from "../errors.js";
import { resolveHome } from "../home.js";
import { tracePath } from "../paths.js";
import { EXIT, print, printError, printJson, tell } from "./output.js";

type Units = [suffix: string, size: number][];

const SIZE_UNITS: Units = [
  ["G", 2 ** 30],
  ["M", 2 ** 20],
  ["K", 2 ** 10],
  ["B", 1],
];
const TIME_UNITS: Units = [
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
  ["ms", 1],
];

export async function show(
  hash: string | undefined,
  options: { policy?: string; json?: boolean },
): Promise<void> {
  if (hash !== undefined && options.policy !== undefined) {
    throw new LoricaError("USAGE", "give a hash or --policy, not both");
  }
  if (hash !== undefined) return showKept(hash, options.json);
  const flags = { policy: options.policy };
  const constitution = await loadConstitution({ home: resolveHome(), cwd: process.cwd(), flags });
  if (options.json) printJson(constitution);
  else print(...describeCurrent(constitution));
}

export async function trust(file: string | undefined, options: { dryRun?: boolean }): Promise<void> {
  const { reviewPolicy } = await loadAuthoring();
  const review = await reviewPolicy({ home: resolveHome(), cwd: process.cwd(), file });
  print(...describeCurrent(review.constitution));
  if (options.dryRun) return tell("It is valid. Without --dry-run, this command trusts it.");
  review.trust();
  tell(`Trusted ${review.path}`);
}

export async function forget(file: string | undefined): Promise<void> {
  const { forgetPolicy } = await loadAuthoring();
  tell(`Forgot ${forgetPolicy({ home: resolveHome(), cwd: process.cwd(), file })}`);
}

export async function schema(): Promise<void> {
  printJson((await loadAuthoring()).jsonSchema());
}

function showKept(hash: string, json = false): void {
  try {
    const kept = readKeptPolicy(resolveHome(), hash);
    if (json) {
      printJson({ ...kept, text: undefined });
      return;
    }
    print(...rows("hash", [kept.hash]), ...describeGrants(kept.policy, (path) => path));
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
  return [...rows("from", files, "no file: the defaults"), ...describeGrants(constitution, withTarget)];
}

/** A harmless name can be a link to anywhere, and whoever trusts it should see that. */
function withTarget(path: string): string {
  const { real } = tracePath(path);
  return real === path ? path : `${path} -> ${real}`;
}

function describeGrants(
  policy: Omit<Constitution, "sources">,
  describePath: (path: string) => string,
): string[] {
  const { files, network, environment, limits } = policy;
  return [
    ...rows("files.read", files.read.map(describePath)),
    ...rows("files.write", files.write.map(describePath)),
    ...rows("files.deny", files.deny.map(describePath)),
    ...rows("network.allow", network.allow.map(formatHostRule), "no host"),
    ...rows(
      "network.publish",
      network.publish.map(({ hostPort, port }) => `${hostPort}:${port}`),
    ),
    ...rows("environment.allow", environment.allow),
    ...rows("environment.deny", environment.deny),
    ...rows(
      "environment.set",
      Object.entries(environment.set).map(([name, value]) => `${name}=${value}`),
    ),
    ...rows("limits.processes", [String(limits.processes)]),
    ...rows("limits.memory", inUnits(limits.memoryBytes, SIZE_UNITS)),
    ...rows("limits.time", inUnits(limits.timeMs, TIME_UNITS)),
  ];
}

function rows(label: string, values: string[], whenEmpty?: string): string[] {
  const shown = values.length === 0 && whenEmpty ? [whenEmpty] : values;
  return shown.map((value, index) => (index === 0 ? label : "").padEnd(19) + value);
}

/** In the largest unit that gives a whole number. */
function inUnits(amount: number | undefined, units: Units): string[] {
  if (amount === undefined) return [];
  const [suffix, size] = units.find(([, candidate]) => amount % candidate === 0) ?? ["", 1];
  return [`${amount / size}${suffix}`];
}
