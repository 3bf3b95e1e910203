import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { messageWithHint } from "../../../src/base/errors.js";
import {
  compileSchema,
  vocabularyFromTiktoken,
  vocabularyFromTokenizer,
} from "../../../src/schema/public.js";
import { readPairFlags } from "../../../src/ui/cli/agent/safety.js";
import { createProgram } from "../../../src/ui/cli/program.js";
import { BYTE_TOKENIZER, EOS } from "../../support/tokenizer.js";
import { createWorld } from "../../support/world.js";

const SAME: Record<string, (text: string) => string> = {
  "a byte-order mark": (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  "blank lines": (text) => `\n${text}\n\n`,
  "no last line end": (text) => text.trimEnd(),
};
const OTHER_ENCODING: Record<string, (text: string) => Buffer> = {
  "PowerShell's >": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16 with no mark": (text) => Buffer.from(text, "utf16le"),
};

async function expectAsClean(clean: string, read: (saved: string | Buffer) => Promise<unknown>) {
  const expected = await read(clean);
  for (const [how, saved] of Object.entries(SAME)) expect(await read(saved(clean)), how).toEqual(expected);
  for (const [how, saved] of Object.entries(OTHER_ENCODING))
    expect(await read(saved(clean)).then(() => "accepted", messageWithHint), how).toContain("UTF-8");
  return expected;
}

function inProcess() {
  const world = createWorld();
  vi.stubEnv("LORICA_HOME", world.home).stubEnv("HOME", world.userHome).stubEnv("LORICA_AGENT", "a");
  const stdout = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
  vi.spyOn(process, "cwd").mockReturnValue(world.workspace);
  onTestFinished(() => void vi.restoreAllMocks().unstubAllEnvs());
  const fileNamed = (name: string) => join(world.workspace, "мои файлы", name);
  /** Runs the commands, and returns what the last one printed. */
  async function lorica(commands: string, file = "") {
    for (const line of commands.split("; ")) {
      stdout.mockClear();
      const args = line.split(" ").map((word) => (word === "FILE" ? file : word));
      await createProgram().parseAsync(args, { from: "user" });
    }
    return stdout.mock.calls.map(([text]) => text).join("");
  }
  return { world, lorica, fileNamed };
}

const line = (value: object) => `${JSON.stringify(value)}\n`;

// What Lorica itself writes.
test.each([
  ["a chain", "export --out -", "verify FILE", "PASS"],
  ["JSON Lines", "log --json", "verify FILE", "PASS"],
  ["a bundle", "export --bundle --out -", "verify FILE", "PASS"],
  ["a receipt", "prove capsule://a/0", "verify FILE", "PASS"],
  ["a checkpoint", "checkpoint", "verify --checkpoint FILE", "PASS"],
  ["a key card", "memory card --agent b", "memory grant FILE; memory revoke FILE", "Revoked 1"],
  ["an agent's card", "agent card", "agent card --verify FILE", "Signed by"],
])("%s, however it was saved", async (_, writing, reading, shown) => {
  const { world, lorica, fileNamed } = inProcess();
  const clean = await lorica(`memory add café; ${writing}`);
  const read = (saved: string | Buffer) => lorica(reading, world.write(fileNamed("saved"), saved));
  expect(await expectAsClean(clean, read)).toContain(shown);
});

// What people write. Each reading is by a new agent.
test.each([
  ["lorica.yaml", "# Café\nfiles:\n  deny:\n    - ./Привет\n", "policy trust --dry-run FILE"],
  ["core.txt", "Be kind.\nПривет\n", "agent core FILE; agent core"],
  ["chat.jsonl", line({ role: "user", content: "Привет" }).repeat(2), "memory import FILE; memory export"],
  ["note.md", "# Café\n\nПривет\n", "memory import FILE; memory export"],
])("%s, however it was saved", async (name, clean, reading) => {
  const { world, lorica, fileNamed } = inProcess();
  let agents = 0;
  async function read(saved: string | Buffer) {
    vi.stubEnv("LORICA_AGENT", `a${agents++}`);
    const printed = await lorica(reading, world.write(fileNamed(name), saved));
    return printed.replace(/bafk\w+|\d{4}-[\d-]+T[\d:.]+Z|"id":"[^"]*"/g, "");
  }
  expect(await expectAsClean(clean, read)).toContain("Привет");
});

test("safety pairs, however they were saved", async () => {
  const world = createWorld();
  const pair = { blocked: "Привет", harmless: "hello" };
  const read = (saved: string | Buffer) => readPairFlags({ file: world.write("my pairs.jsonl", saved) });
  expect(await expectAsClean(line(pair).repeat(2), read)).toEqual([pair, pair]);
});

const BYTES = vocabularyFromTokenizer(BYTE_TOKENIZER, { eos: EOS });

test.each([
  ["a schema", JSON.stringify({ enum: ["é", 1] }, null, 2), (text: string) => compileSchema(text, BYTES)],
  [
    "a tokenizer.json",
    JSON.stringify(BYTE_TOKENIZER, null, 2),
    (text: string) => compileSchema({ type: "integer" }, vocabularyFromTokenizer(text, { eos: EOS })),
  ],
  [
    "a .tiktoken file",
    Array.from({ length: 256 }, (_, byte) => `${Buffer.of(byte).toString("base64")} ${byte}\n`).join(""),
    (text: string) => compileSchema({ type: "integer" }, vocabularyFromTiktoken(text, { eos: EOS })),
  ],
])("%s, however it was saved", async (_, clean, compile) => {
  const read = async (saved: string | Buffer) => compile(saved.toString()).matcher().mask().join();
  expect(await expectAsClean(clean, read)).toMatch(/[1-9]/);
});

test.each([
  ["files:\n  deny: [.env,\u00a0keys]\n", /:2: .*no-break space/],
  ["files:\n\u00a0\u00a0deny: [.env]\n", /:2: .*no-break space/],
  ["```yaml\nfiles:\n  deny: [.env]\n```\n", /:1: .*Markdown/],
  ["# Note\u00a0: kept\nfiles:\n  deny: [my\u00a0keys]\n", /files.deny .*my\u00a0keys/],
])("a constitution pasted from a page: %j", async (text, told) => {
  const { world, lorica } = inProcess();
  const file = world.write("lorica.yaml", text);
  expect(await lorica("policy trust --dry-run FILE", file).catch(messageWithHint)).toMatch(told);
});
