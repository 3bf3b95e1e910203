// The one description of the file's keys. The parser and the JSON Schema both follow it.

import { HOST, type KeyDescription, PATH, SWITCH, TIME, VARIABLE } from "./key-forms.js";
import type { SettingKey } from "./model.js";
import { PROCESSES_MAX, SIZE } from "./values.js";
import { WARDEN_KEYS, WARDEN_SECTIONS } from "./warden-keys.js";

export const SECTIONS: Record<string, string> = {
  files: "What the agent may read and write, besides the workspace and the system.",
  network: "The agent has no network but this.",
  environment: "Variables pass, except those that look secret or only work outside the sandbox.",
  limits: "Caps on the whole run.",
  ...WARDEN_SECTIONS,
};

export const KEYS: Record<SettingKey, KeyDescription> = {
  version: { form: "value", description: "The format's version.", example: "1", value: { enum: [1, "1"] } },
  include: {
    form: "list",
    description: "Other files that apply before this one.",
    example: "../team.yaml",
    value: PATH,
  },
  "files.read": {
    form: "list",
    description: "Files and folders to read. A file that is named here shows with its secrets unmasked.",
    example: "~/datasets",
    value: PATH,
  },
  "files.write": {
    form: "list",
    description: "Files and folders to read and write.",
    example: "../out",
    value: PATH,
  },
  "files.deny": {
    form: "list",
    description: "Paths or globs to keep out of reach, even inside a readable or writable folder.",
    example: ".env",
    value: PATH,
  },
  "files.caches": {
    form: "value",
    description: "Lets the agent read your package caches. What it adds goes to a layer of its own.",
    example: "true",
    value: SWITCH,
  },
  "files.repository": {
    form: "value",
    description:
      "Whether a run that starts in a subfolder sees the repository around it. The default is true.",
    example: "false",
    value: SWITCH,
  },
  "network.allow": {
    form: "list",
    description: "Hosts to reach: a name, *.name or an address, with :PORT for one port only.",
    example: "example.com:443",
    value: HOST,
  },
  "network.ask": {
    form: "list",
    description: "Hosts to reach only once an operator approves.",
    example: "deploy.example.com",
    value: HOST,
  },
  "network.essential": {
    form: "list",
    description: "The allowed hosts that stay reachable at L2.",
    example: "api.example.com",
    value: HOST,
  },
  "network.publish": {
    form: "list",
    description: "The agent's ports to offer on the host's loopback: PORT or HOSTPORT:PORT.",
    example: "3000",
    value: { type: ["integer", "string"], minimum: 1, maximum: 65535, pattern: "^[1-9]\\d*(?::[1-9]\\d*)?$" },
  },
  "environment.allow": {
    form: "list",
    description: "Variables to pass though they would be withheld. * stands for any characters.",
    example: "NPM_TOKEN",
    value: VARIABLE,
  },
  "environment.deny": {
    form: "list",
    description: "Variables never to pass. * stands for any characters.",
    example: '"AWS_*"',
    value: VARIABLE,
  },
  "environment.set": {
    form: "mapping",
    description: "Variables to add.",
    example: "NODE_ENV: test",
    value: { type: ["string", "number", "boolean"] },
  },
  "limits.processes": {
    form: "value",
    description: "The most processes at once. The default is 4096.",
    example: "512",
    value: { type: ["integer", "string"], minimum: 1, maximum: PROCESSES_MAX, pattern: "^[1-9]\\d*$" },
  },
  "limits.memory": {
    form: "value",
    description: "The most memory, such as 512M or 2G.",
    example: "2G",
    value: { type: "string", pattern: SIZE.source },
  },
  "limits.time": {
    form: "value",
    description: "The longest wall time, such as 90s or 1h30m.",
    example: "1h30m",
    value: TIME,
  },
  ...WARDEN_KEYS,
};

export function isSettingKey(key: string): key is SettingKey {
  return Object.hasOwn(KEYS, key);
}

/** The keys that may stand in a section, or at the top for "". */
export function keysIn(section: string): string[] {
  const prefix = section && `${section}.`;
  const inside = Object.keys(KEYS).filter((key) => key.startsWith(prefix));
  return [...new Set(inside.map((key) => key.slice(prefix.length).replace(/\..*/, "")))];
}

export function fullKey(section: string, name: string): string {
  return section ? `${section}.${name}` : name;
}
