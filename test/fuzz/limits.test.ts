// Inputs at and past a limit, and those that a campaign once found.

import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readIfThere } from "../../src/agents/hosts/openclaw/files.js";
import { Json5Text } from "../../src/agents/hosts/openclaw/json5.js";
import { builtInProfiles } from "../../src/agents/hosts/profile/built-in.js";
import { protectedUserFiles } from "../../src/agents/hosts/profile/protected-files.js";
import { redactText } from "../../src/base/secrets.js";
import { readSvid } from "../../src/fleet/member/svid.js";
import { readCertificates } from "../../src/ledger/anchors/certificates.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { verifyReceipt } from "../../src/record/proof/receipt.js";

import { decodeStatus } from "../../src/ui/otel/protobuf.js";
import { readOtelSettings } from "../../src/ui/otel/settings.js";
import { createWorld } from "../support/world.js";

const FILE_BYTES_MAX = 4 << 20;

function setVariables(variables: Record<string, string>): void {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("a file of certificates or of OpenClaw's is refused one byte past its limit", () => {
  const world = createWorld();
  expect(readIfThere(world.write("full", Buffer.alloc(FILE_BYTES_MAX, " ")))).toHaveLength(FILE_BYTES_MAX);
  const path = world.write("svid.pem", Buffer.alloc(FILE_BYTES_MAX + 1, " "));
  setVariables({ OTEL_EXPORTER_OTLP_CERTIFICATE: path });
  const readers = [
    () => readIfThere(path),
    () => readCertificates(path),
    () => readSvid(world.workspace),
    () => readOtelSettings("agent", { endpoint: "https://collector.test" }),
  ];
  for (const read of readers)
    expect(read).toThrow(
      expect.objectContaining({
        name: "LoricaError",
        message: expect.stringContaining("over the limit of 4194304 bytes"),
      }),
    );
});

test("a host's settings that are too large to search for secrets are hidden", () => {
  const world = createWorld();
  setVariables({ HOME: world.userHome, CODEX_HOME: world.workspace, CLAUDE_CONFIG_DIR: world.workspace });
  world.write("config.toml", "");
  const large = world.write("hooks.json", Buffer.alloc(FILE_BYTES_MAX + 1, " "));
  const { hidden } = protectedUserFiles(builtInProfiles());
  expect(hidden).toContain(large);
  expect(hidden).not.toContain(join(world.workspace, "config.toml"));
});

test("JSON5 is read 256 levels deep, and a key is removed 16 times over", () => {
  const nested = (depth: number) =>
    new Json5Text(`{a:${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`, "f");
  expect(nested(256).get(["a"])).toHaveLength(1);
  for (const depth of [257, 1e6]) expect(() => nested(depth)).toThrow("at most 256 levels");
  const remove = (times: number) => {
    const config = new Json5Text(`{${"a:1,".repeat(times)}}`, "f");
    config.set(["a"], undefined);
    return config.text;
  };
  expect(remove(16)).toBe("{}");
  expect(() => remove(17)).toThrow("over 16 times");
});

test.each(["token=", "token='", 'token="', "Cookie: "])(
  "a value of 16 MiB after %s is redacted whole",
  (start) => {
    expect(redactText(start + "a".repeat(16 << 20), []) === `${start}[redacted]`).toBe(true);
  },
);

test("a receipt's checkpoint, or a collector's count, may be of the wrong type", () => {
  expect(() => verifyReceipt({ checkpoint: { toString: 0 } }, { keys: [] }, NODE_PRIMITIVES)).toThrow(
    "not a checkpoint",
  );
  expect(decodeStatus(Buffer.from("0a020102", "hex"))).toEqual({ count: 0, message: "" });
});
