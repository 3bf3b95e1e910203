import { deepFreeze } from "./amend.js";
import { parseDeniedPath } from "./denied-paths.js";
import { addHost } from "./hosts.js";
import {
  type Apply,
  type Constitution,
  type DraftConstitution,
  invalid,
  located,
  type PolicyFlags,
  type SettingKey,
} from "./model.js";
import {
  addOnce,
  parseDuration,
  parsePath,
  parseProcesses,
  parsePublish,
  parseSize,
  parseSwitch,
  parseVariablePattern,
  VARIABLE_NAME,
} from "./values.js";
import { APPLY_TO_WARDEN, wardenDefaults } from "./warden-settings.js";

const PROCESSES_DEFAULT = 4096;

const FLAGS: Record<
  Exclude<keyof PolicyFlags, "policy" | "reportOnly" | "allowCaches">,
  [flag: string, key: SettingKey]
> = {
  allowHost: ["--allow-host", "network.allow"],
  allowRead: ["--allow-read", "files.read"],
  allowWrite: ["--allow-write", "files.write"],
  denyPath: ["--deny-path", "files.deny"],
  allowEnv: ["--allow-env", "environment.allow"],
  publish: ["--publish", "network.publish"],
  maxProcesses: ["--max-processes", "limits.processes"],
  maxMemory: ["--max-memory", "limits.memory"],
  maxTime: ["--max-time", "limits.time"],
};

export function defaultConstitution(): Constitution {
  return deepFreeze(newDraft());
}

export function newDraft(): DraftConstitution {
  return {
    files: { read: [], write: [], deny: [] },
    network: { allow: [], ask: [], essential: [], publish: [] },
    environment: { allow: [], deny: [], set: {} },
    limits: { processes: PROCESSES_DEFAULT },
    ...wardenDefaults(),
    sources: [],
  };
}

export function applyFlags(constitution: DraftConstitution, flags: PolicyFlags, cwd: string): void {
  for (const [field, [flag, key]] of Object.entries(FLAGS)) {
    for (const value of [flags[field as keyof typeof FLAGS] ?? []].flat()) {
      located(flag, () => applySetting(constitution, { key, value }, cwd));
    }
  }
  if (flags.allowCaches) constitution.files.caches = true;
  if (flags.reportOnly) constitution.containment.mode = "report";
}

/** Those that were given, as they are typed. */
export function flagNames(flags: PolicyFlags): string[] {
  const names = Object.entries(FLAGS).flatMap(([field, [flag]]) =>
    flags[field as keyof typeof FLAGS]?.length ? flag : [],
  );
  return [
    ...(flags.policy === undefined ? [] : ["--policy"]),
    ...names,
    ...(flags.allowCaches ? ["--allow-caches"] : []),
    ...(flags.reportOnly ? ["--report-only"] : []),
  ];
}

export const applySetting: Apply = (constitution, setting, folder) =>
  APPLY[setting.key](constitution, setting, folder);

const APPLY: Record<SettingKey, Apply> = {
  ...APPLY_TO_WARDEN,
  version: (_, { value }) => {
    if (value !== "1")
      throw invalid(`version "${value}" is unknown`, "write `version: 1`, or upgrade Lorica");
  },
  include: () => {}, // Followed by whoever reads the files.
  "files.read": ({ files }, { value }, folder) => addOnce(files.read, parsePath(value, folder)),
  "files.write": ({ files }, { value }, folder) => addOnce(files.write, parsePath(value, folder)),
  "files.deny": ({ files }, { value }, folder) => addOnce(files.deny, parseDeniedPath(value, folder)),
  "files.caches": ({ files }, { value }) => {
    files.caches = parseSwitch(value);
  },
  "files.repository": ({ files }, { value }) => {
    files.repository = parseSwitch(value);
  },
  "network.allow": ({ network }, { value }) => addHost(network.allow, value),
  "network.ask": ({ network }, { value }) => addHost(network.ask, value),
  "network.essential": ({ network }, { value }) => addHost(network.essential, value),
  "network.publish": ({ network }, { value }) => {
    const wanted = parsePublish(value);
    const earlier = network.publish.find(({ hostPort }) => hostPort === wanted.hostPort);
    if (!earlier) network.publish.push(wanted);
    else if (earlier.port !== wanted.port) {
      throw invalid(
        `host port ${wanted.hostPort} already leads to port ${earlier.port}`,
        "pick another host port",
      );
    }
  },
  "environment.allow": ({ environment }, { value }) =>
    addOnce(environment.allow, parseVariablePattern(value)),
  "environment.deny": ({ environment }, { value }) => addOnce(environment.deny, parseVariablePattern(value)),
  "environment.set": ({ environment }, { name = "", value }) => {
    if (!VARIABLE_NAME.test(name)) throw invalid("this is not a variable's name", "write NAME: value");
    if (name === "LORICA_HOME") throw invalid("LORICA_HOME is never passed to an agent", "remove this line");
    if (value.includes("\0")) throw invalid(`the value of ${name} holds a NUL character`);
    environment.set = { ...environment.set, [name]: value };
  },
  "limits.processes": ({ limits }, { value }) => {
    limits.processes = parseProcesses(value);
  },
  "limits.memory": ({ limits }, { value }) => {
    limits.memoryBytes = parseSize(value);
  },
  "limits.time": ({ limits }, { value }) => {
    limits.timeMs = parseDuration(value);
  },
};
