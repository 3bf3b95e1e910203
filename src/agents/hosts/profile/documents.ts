// Reads and writes settings in the formats that agents use. Each parser is loaded only if a profile needs it.
import { basename } from "node:path";
import { parseEnv } from "node:util";
import type { HostSettings } from "../coding/settings-file.js";
import { parseTree } from "../json-tree.js";
import type { FileFormat } from "./format.js";
import { asText } from "./placeholders.js";

interface DocumentFormat {
  parse(text: string): unknown;
  stringify(content: HostSettings): string;
}

const FORMATS: Record<FileFormat, () => Promise<DocumentFormat>> = {
  json: async () => ({ parse: JSON.parse, stringify: stringifyJson }),
  jsonc: async () => ({ parse: parseJsonWithComments, stringify: stringifyJson }),
  async yaml() {
    const { parse, stringify } = await import("yaml");
    return {
      parse: (text) => parse(text, { logLevel: "error" }) ?? {},
      // Python's parser follows YAML 1.1, which reads an unquoted `on` or `no` as a boolean.
      stringify: (content) =>
        stringify(content, { lineWidth: 0, compat: "yaml-1.1", aliasDuplicateObjects: false }),
    };
  },
  async toml() {
    const { parse, stringify } = await import("smol-toml");
    return { parse: (text) => parse(text, { integersAsBigInt: "asNeeded" }), stringify };
  },
  dotenv: async () => ({ parse: parseEnv, stringify: stringifyDotenv }),
};

export function loadFormat(format: FileFormat): Promise<DocumentFormat> {
  return FORMATS[format]();
}

/** The format that a file's name implies, if any. */
export function formatOf(path: string): FileFormat | undefined {
  const extension = /\.(jsonc?|ya?ml|toml|env)$/.exec(basename(path))?.[1];
  if (extension === "yml") return "yaml";
  return extension === "env" ? "dotenv" : (extension as FileFormat | undefined);
}

function stringifyJson(content: HostSettings): string {
  return `${JSON.stringify(content, null, 2)}\n`;
}

function parseJsonWithComments(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    return parseTree(text, () => error as Error).value;
  }
}

function stringifyDotenv(content: HostSettings): string {
  const quoted = (text: string): string => (/['\n]/.test(text) ? JSON.stringify(text) : `'${text}'`);
  return Object.entries(content)
    .map(([name, value]) => `${name}=${quoted(asText(value))}\n`)
    .join("");
}
