import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Ajv } from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { LoricaError } from "../../../src/base/errors.js";
import { parseSettings } from "../../../src/policy/constitution/parse.js";
import { parseDuration, parseSize } from "../../../src/policy/constitution/values.js";
import { PROJECT } from "../../support/world.js";
import { allowing, createProject, refusal } from "./support.js";

const schema = JSON.parse(readFileSync(join(PROJECT, "lorica.schema.json"), "utf8"));
const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(schema);

const FULL = `version: 1
files:
  read: [~/data, "~"]
  write:
    - ../out/
  deny: [.env]
network:
  allow: [Example.com, "*.example.org:443", "[::1]:80"]
  publish: [3000, "8080:80"]
environment:
  allow: &names [NPM_TOKEN]
  deny: *names
  set: { VERSION: 1.10, EMPTY: "" }
limits:
  processes: 100
  memory: 1.5GiB
  time: 1h30m
`;

test.each([
  ["clean", FULL],
  ["with a byte order mark and CRLF", `\ufeff${FULL.replaceAll("\n", "\r\n")}`],
])("every key, %s", async (_, text) => {
  const { accept, workspace, userHome } = createProject();
  const path = join(workspace, "lorica.yaml");
  expect(await accept(text)).toMatchObject({
    files: {
      read: [join(homedir(), "data"), homedir()],
      write: [join(userHome, "out")],
      deny: [join(workspace, ".env")],
    },
    network: {
      allow: [
        { kind: "name", host: "example.com" },
        { kind: "subdomains", host: "example.org", port: 443 },
        { kind: "address", host: "::1", port: 80 },
      ],
      publish: [
        { hostPort: 3000, port: 3000 },
        { hostPort: 8080, port: 80 },
      ],
    },
    environment: { allow: ["NPM_TOKEN"], deny: ["NPM_TOKEN"], set: { VERSION: "1.10", EMPTY: "" } },
    limits: { processes: 100, memoryBytes: 1.5 * 2 ** 30, timeMs: 5_400_000 },
    sources: [{ path, realPath: path, text }],
  });
  expect(fitsSchema(parse(text))).toBe(true);
});

test.each(["", "\ufeff", "# nothing\n", "---\n", "files:\nnetwork:\n  allow:\nlimits:\n  time:\n"])(
  "%j gives the defaults",
  async (text) => {
    const { accept, load } = createProject();
    const defaults = await load();
    expect(defaults.limits).toEqual({ processes: 4096 });
    expect({ ...(await accept(text)), sources: [] }).toEqual(defaults);
    expect(fitsSchema(parse(text))).toBe(true);
  },
);

test.each([
  ["version: 1\nnetwrok:\n", 2, 'did you mean "network"'],
  ["network:\n  allowed_hosts: []\n", 2, 'did you mean "allow"'],
  ["network:\nallow: []\n", 2, "under network: or under environment:"],
  ["files:\n  limits:\n", 2, "at the top"],
  ["constructor: 1\n", 1, "the keys here are"],
  ["version: 0\n", 1, "write `version: 1`"],
  ["- a\n", 1, "must hold keys"],
  ["network:\n  allow: example.com\n", 2, "must be a list"],
  [allowing("https://example.com/v1"), 3, '"example.com:443"'],
  [allowing("example.com: 443"), 3, "remove the space"],
  [allowing(""), 3, "value is missing"],
  ["network:\n  publish: [70000]\n", 2, "not a port"],
  ["files:\n  read:\n    - ~\n", 3, 'write "~"'],
  ["environment:\n  allow: [A=b]\n", 2, "environment.set"],
  ["environment:\n  set: [A=b]\n", 2, "NODE_ENV: test"],
  ["environment:\n  set:\n    A:\n", 3, "value is missing"],
  ["limits:\n  memory: 512\n", 2, "512M"],
  ["limits:\n  time: 30\n", 2, "30s or 30m"],
  ["limits:\n  time: 30M\n", 2, "not a time"],
  ["limits:\n  processes: 0\n", 2, "whole number"],
])("the parser and the schema both refuse %j", async (text, line, fix) => {
  const message = await refusal(createProject().accept(text));
  expect(message).toContain(`lorica.yaml:${line}: `);
  expect(message).toContain(fix);
  expect(fitsSchema(parse(text))).toBe(false);
});

test("a later version is named as such, whatever keys it has", async () => {
  expect(await refusal(createProject().accept("version: 2\nnovel: true\n"))).toContain("upgrade Lorica");
  expect(fitsSchema({ version: 2 })).toBe(false);
});

test.each([
  ["network:\n\tallow: []\n", 2, "tabs"],
  [allowing("*.example.com"), 3, "put quotes"],
  [allowing("[::1]:80"), 3, "put quotes"],
  ["files:\nlimits:\nfiles:\n", 3, "first used on line 1"],
  ["files:\n  deny:\n    - a\n     - b\n", 3, "runs on"],
  ["files:\n---\nlimits:\n", 2, "second document"],
  ["# hidden\rfiles:\r", 1, "control character"],
  ['files:\n  read: ["*.pem"]\n', 2, "is a glob"],
  ['files:\n  deny: ["!*.pub"]\n', 2, "no exceptions"],
  ["files:\n  deny:\n    - $HOME/.ssh\n", 3, "not expanded"],
  ["files:\n  deny:\n    - “.env”\n", 3, "curly quotes"],
  ['network:\n  publish: ["80:1", "80:2"]\n', 2, "already leads"],
  ["environment:\n  set: { LORICA_HOME: x }\n", 2, "never passed"],
  ["limits:\n  time: 25d\n", 2, "longer than"],
  ["include: [missing.yaml]\n", 1, "no such file"],
  ["include: [lorica.yaml]\n", 1, "includes itself"],
  [`files:\n  read: [&a x${", *a".repeat(101)}]\n`, 2, "at most 100 aliases"],
  ["files:\n  read: &a [*a, *a]\n", 2, "plain values"],
  ["[".repeat(60_000), 1, "not valid YAML"],
])("slip %# gets its line and fix", async (text, line, fix) => {
  const message = await refusal(createProject().accept(text));
  expect(message).toContain(`lorica.yaml:${line}: `);
  expect(message).toContain(fix);
});

test("a damaged file gives settings or a located error, never a crash", () => {
  const edit = fc.tuple(fc.nat(FULL.length), fc.nat(4), fc.constantFrom(..."\n\t -:*&[]{}?!|>'\"#~,"));
  fc.assert(
    fc.property(fc.array(edit, { maxLength: 4 }), (edits) => {
      const text = edits.reduce((old, [at, cut, put]) => old.slice(0, at) + put + old.slice(at + cut), FULL);
      try {
        const settings = parseSettings({ path: "p", realPath: "p", text }, { mayQuote: true });
        return settings.every(({ value, line }) => typeof value === "string" && line > 0);
      } catch (error) {
        return error instanceof LoricaError && /^p:[1-9]/.test(error.message);
      }
    }),
    { seed: 3, numRuns: 500 },
  );
});

test("sizes and times", () => {
  expect(["512M", "2GB", "1 kib", "9B"].map(parseSize)).toEqual([2 ** 29, 2 ** 31, 1024, 9]);
  expect(["90s", "1.5m", "1d 1h", "250ms"].map((text) => parseDuration(text))).toEqual([
    90_000, 90_000, 90_000_000, 250,
  ]);
});

test("a name that looks like a glob is a path when the file exists", async () => {
  const { accept, write } = createProject();
  const path = write("app/[id].ts", "");
  expect((await accept('files:\n  deny: ["app/[id].ts"]\n')).files.deny).toEqual([path]);
});

test("flags add to lists, replace limits, start at cwd, and are named in errors", async () => {
  const { accept, load, write, workspace } = createProject();
  await accept("files:\n  deny: [a]\nlimits:\n  time: 1h\n  memory: 1G\n");
  write("sub/file", "");
  const { files, limits } = await load({ denyPath: ["a", "../a"], maxTime: "2s" }, join(workspace, "sub"));
  expect(files.deny).toEqual([join(workspace, "a"), join(workspace, "sub/a")]);
  expect(limits).toEqual({ processes: 4096, memoryBytes: 2 ** 30, timeMs: 2000 });
  expect(await refusal(load({ allowHost: ["localhost"] }))).toMatch(/^--allow-host: /);
  expect(await refusal(load({ maxMemory: "5" }))).toMatch(/^--max-memory: /);
});

test("includes apply first, once each, with paths from their own folder", async () => {
  const { accept, write, workspace } = createProject();
  write("team/a.yaml", "include: [b.yaml]\nlimits: { processes: 1, time: 1s }\n");
  write("team/b.yaml", "files: { read: [data] }\n");
  const { files, limits, sources } = await accept(
    "limits: { processes: 2 }\ninclude: [team/a.yaml, team/b.yaml]\n",
  );
  expect(files.read).toEqual([join(workspace, "team/data")]);
  expect(limits).toEqual({ processes: 2, timeMs: 1000 });
  expect(sources).toHaveLength(3);
});

test("depth, number, size and kind of files are bounded", async () => {
  const { accept, write, workspace } = createProject();
  const names = Array.from({ length: 32 }, (_, index) => `${index}.yaml`);
  for (const [index, name] of names.entries()) write(name, index < 8 ? `include: [${index + 1}.yaml]` : "");
  expect((await accept("include: [1.yaml]")).sources).toHaveLength(9);
  expect(await refusal(accept("include: [0.yaml]"))).toContain("more than 8 deep");
  expect(await refusal(accept(`include: [${names.toReversed()}]`))).toContain("at most 32 files");
  expect(await refusal(accept("#".repeat(65_537)))).toContain("larger than 64 KiB");
  expect(await refusal(accept(Buffer.from("\ufefffiles:", "utf16le")))).toContain("save it as UTF-8");
  execFileSync("mkfifo", [join(workspace, "pipe")]);
  expect(await refusal(accept("include: [pipe]"))).toContain("not a regular file");
});

test("lorica.yml is not passed over", async () => {
  const { load, write } = createProject();
  write("lorica.yml", "");
  expect(await refusal(load())).toContain("rename it to lorica.yaml");
});
