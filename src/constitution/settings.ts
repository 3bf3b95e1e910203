import { formatHostRule, parseHostRule } from "./hosts.js";
import {
  type Constitution,
  invalid,
  located,
  type PolicyFlags,
  type Setting,
  type SettingKey,
} from "./model.js";
import {
  parseDuration,
  parsePath,
  parseProcesses,
  parsePublish,
  parseSize,
  parseVariablePattern,
  VARIABLE_NAME,
} from "./values.js";

const PROCESSES_DEFAULT = 4096;

const FLAGS: Record<Exclude<keyof PolicyFlags, "policy">, [flag: string, key: SettingKey]> = {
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
  return {
    files: { read: [], write: [], deny: [] },
    network: { allow: [], publish: [] },
    environment: { allow: [], deny: [], set: {} },
    limits: { processes: PROCESSES_DEFAULT },
    sources: [],
  };
}

export function applyFlags(constitution: Constitution, flags: PolicyFlags, cwd: string): void {
  for (const [field, [flag, key]] of Object.entries(FLAGS)) {
    for (const value of [flags[field as keyof PolicyFlags] ?? []].flat()) {
      located(flag, () => applySetting(constitution, { key, value }, cwd));
    }
  }
}

/** Checks one value and adds it. A relative path starts at `folder`. */
export function applySetting(constitution: Constitution, setting: Setting, folder: string): void {
  APPLY[setting.key](constitution, setting, folder);
}

const APPLY: Record<SettingKey, (constitution: Constitution, setting: Setting, folder: string) => void> = {
  version: (_, { value }) => {
    if (value !== "1") throw invalid(`version "${value}" is unknown`, "write `version: 1`, or update Lorica");
  },
  include: () => {}, // Followed by whoever reads the files.
  "files.read": ({ files }, { value }, folder) => addOnce(files.read, parsePath(value, folder)),
  "files.write": ({ files }, { value }, folder) => addOnce(files.write, parsePath(value, folder)),
  "files.deny": ({ files }, { value }, folder) => addOnce(files.deny, parsePath(value, folder)),
  "network.allow": ({ network }, { value }) => {
    const rule = parseHostRule(value);
    const spelling = formatHostRule(rule);
    if (!network.allow.some((other) => formatHostRule(other) === spelling)) network.allow.push(rule);
  },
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

function addOnce(list: string[], item: string): void {
  if (!list.includes(item)) list.push(item);
}
