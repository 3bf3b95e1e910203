import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { editTables, readCodexConfig } from "../../../src/agents/hosts/codex/config.js";
import { Json5Text } from "../../../src/agents/hosts/openclaw/json5.js";
import { parseProfile } from "../../../src/agents/hosts/profile/parse.js";
import { redactCommand, redactText } from "../../../src/base/secrets.js";
import { readAnchorSettings } from "../../../src/ledger/anchors/settings.js";
import { formatHostRule, hostOfLocation, parseHostRule } from "../../../src/policy/constitution/hosts.js";
import { parseSettings } from "../../../src/policy/constitution/parse.js";
import {
  parseAmount,
  parseCount,
  parseDuration,
  parsePublish,
  parseSize,
  parseUpstream,
} from "../../../src/policy/constitution/values.js";
import { findUnsafeLines } from "../../../src/sandbox/git/config/harmless-settings.js";
import { parseGitConfig } from "../../../src/sandbox/git/config/parse.js";
import { parseTimeFlag } from "../../../src/ui/cli/arguments/times.js";
import { readOtelSettings } from "../../../src/ui/otel/settings.js";
import { createWorld, PROJECT } from "../../support/world.js";
import type { Targets } from "../campaign.js";

const CONSTITUTION = `network:
  allow: &hosts [a.test:443, "*.b.test"]
  essential: *hosts
limits: { memory: 2G }
servers:
  files: { command: [serve, ./notes] }
tools:
  allow:
    - files__read_*
`;
const KNOWN = "Kn0wn-value";
const SECRETS = [
  `curl -u me:pw -H 'Authorization: Bearer a1${"b".repeat(16)}' "https://u:p@a.test/?key=1&sig=2" ${KNOWN}`,
  `export API_TOKEN="a\\"b"; mysql -pword && npm config set _authToken 'x'\\''y' --password x`,
  `{"password": "x", \\"secret\\": 1} sk-A${"a".repeat(20)} eyJabcdefgh.ab.c -----BEGIN PRIVATE KEY-----\nab`,
];

function setVariable(name: string, value: string): void {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

const isAboveZero = (value: number) => assert.ok(Number.isSafeInteger(value) && value > 0);

export const SETTINGS: Targets = {
  "a constitution": () => ({
    samples: [CONSTITUTION],
    runs: 200,
    parse: (text) => parseSettings({ path: "a.yaml", realPath: "/a.yaml", text }, { mayQuote: true }),
  }),
  "a profile": () => ({
    samples: [readFileSync(join(PROJECT, "profiles/codex.yaml"), "utf8")],
    runs: 50,
    parse: (text) => parseProfile({ path: "a.yaml", realPath: "/a.yaml", text }),
  }),
  "a host rule": () => ({
    samples: [
      "api.example.com:443",
      "*.bücher.example",
      "[2001:db8::1]:22",
      "::ffff:192.0.2.1",
      "127.0.0.1:80",
    ],
    parse(text) {
      const rule = parseHostRule(text);
      assert.deepEqual(parseHostRule(formatHostRule(rule)), rule);
    },
  }),
  "a remote's address": () => ({
    samples: ["git@a.test:org/repo.git", "git+https://me@a.test:8443/repo"],
    parse: (text) => hostOfLocation(text) !== undefined,
  }),
  "an upstream": () => ({ samples: ["https://a.test/v1", "http://[::1]:80/"], parse: parseUpstream }),
  "a published port": () => ({ samples: ["8080:80", "3000"], parse: parsePublish }),
  "a duration": () => ({
    samples: ["1h30m", "1.5 s 20ms"],
    parse: (text) => isAboveZero(parseDuration(text)),
  }),
  "a size": () => ({ samples: ["512M", "1.5 GiB"], parse: (text) => isAboveZero(parseSize(text)) }),
  "a count": () => ({ samples: ["2_000_000"], parse: (text) => isAboveZero(parseCount(text) || 1) }),
  "an amount": () => ({ samples: ["2.50"], parse: (text) => assert.ok(parseAmount(text) < 1e9) }),
  "a moment": () => ({
    samples: ["2026-05-01T09:30:00.5+02:00", "2026-05-01", "90m ago"],
    parse: (text) => assert.ok(!Number.isNaN(parseTimeFlag("--since", text))),
  }),
  "git's config": () => ({
    samples: [
      '[core]\n\tbare = false # c\n[remote "o"]\r\n\turl = git@a.test:r.git\n\tfetch = "a b" \\\n c\n',
    ],
    parse(_, bytes) {
      const lines = parseGitConfig(bytes.toString("latin1"));
      findUnsafeLines(lines, { known: new Set(), ownsWorkTree: () => true, isReachable: () => true });
      assert.equal(lines.map(({ text }) => text).join("\n"), bytes.toString("latin1"));
    },
  }),
  "OpenClaw's JSON5": () => ({
    samples: [
      "// a\n{ plugins: { /* b */ 'x\\u0041': [+1, .5e3, 0xff,], old: null }, // c\r\n other: \"d\\\n\", }",
      '{"plugins":{"old":1,"entries":{}},"other":[true]}',
    ],
    parse(text) {
      const config = new Json5Text(text, "a.json");
      const other = config.get(["other"]);
      config.set(["plugins", "entries", "lorica"], { enabled: true });
      config.set(["plugins", "old"], undefined);
      const reread = new Json5Text(config.text, "a.json");
      assert.deepEqual(reread.get(["plugins", "entries", "lorica"]), { enabled: true });
      assert.equal(reread.get(["plugins", "old"]), undefined);
      assert.deepEqual(reread.get(["other"]), other);
    },
  }),
  "Codex's TOML": () => {
    const world = createWorld();
    setVariable("CODEX_HOME", world.workspace);
    return {
      samples: [
        'model = "m" # a\n[mcp_servers.lorica]\nargs = [\n "b",\n]\n\n# c\n[[other.list]]\nd = """\n[e]"""\n',
      ],
      runs: 200,
      parse(_, bytes) {
        world.write("config.toml", bytes);
        editTables(readCodexConfig(), [["mcp_servers", "lorica"]], {
          mcp_servers: { lorica: { command: "c" } },
        });
      },
    };
  },
  "anchor settings": () => {
    const world = createWorld();
    const services = [{ type: "solana", url: "https://a.test", wallet: "w" }];
    return {
      samples: [JSON.stringify({ version: 1, every: "day", services })],
      runs: 200,
      parse(_, bytes) {
        world.write("anchors.json", bytes);
        readAnchorSettings(world.workspace);
      },
    };
  },
  "OpenTelemetry's pairs": () => {
    setVariable("OTEL_RESOURCE_ATTRIBUTES", "");
    return {
      samples: ["service.name = a%2Cb, team=c=d,"],
      parse(text) {
        process.env.OTEL_RESOURCE_ATTRIBUTES = text;
        readOtelSettings("agent", { out: "-" });
      },
    };
  },
  "secrets in a text": () => ({
    samples: SECRETS,
    parse: (text) => assert.ok(!redactText(text, [KNOWN]).includes(KNOWN)),
  }),
  "secrets in a command": () => ({
    samples: SECRETS,
    parse: (text) => assert.ok(!redactCommand(text.split(" "), [KNOWN]).join(" ").includes(KNOWN)),
  }),
};
