import { createRequire } from "node:module";

export function ownVersion(): string {
  return createRequire(import.meta.url)("lorica/package.json").version;
}
