import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findFileSecrets, hasPlaceholder, Masker } from "../../../src/sandbox/masks/masker.js";
import { type SecretFormat, secretFormatOf } from "../../../src/sandbox/masks/secret-files.js";

const masker = new Masker(Buffer.alloc(32, 7));
const PEM = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\n-----END PRIVATE KEY-----";
const RANDOM = "q8Zr4TnW2xLk9VbP7mYc3HsD";
const TOKEN = `ghp_${RANDOM}${RANDOM}`;

function formatOf(name: string) {
  return secretFormatOf(`/project/${name}`) as SecretFormat;
}

/** Each secret is between « and ». */
const FILES: [name: string, marked: string][] = [
  [
    ".env",
    "PORT=3000\nAPI_KEY=«hunter2»\nexport DB_PASSWORD='«a b#c»' # ours\nPASSWORD = «two words» # note\n",
  ],
  [".env", 'SECRET="«first\nsecond \\" third»"\nNEXT=1\nTOKEN=«ab#cd»\nPIN=«1234»\nDB_PASS=«voil\xc3\xa0»'],
  [
    ".env",
    `# OLD_TOKEN=«hunter2»\n#password: «hunter3»\n# the old password was «hunter4»\n# ${"«"}${TOKEN}»\n`,
  ],
  [".env", "PASSWORD=«'it'\\''s'»\nSECRET=«\"never closed»\nA=1\n"],
  [".env", "DATABASE_URL=postgres://app:«p@ss»@db:5432/app\nREDIS_URL=redis://:«hunter2»@cache\n"],
  [".env", 'DB="Server=db;User Id=app;Password=«hunter2»;"\nMYSQL=app:«hunter3»@tcp(db)/app\n'],
  [".env", `RPC_URL=https://rpc.example/v3/«${RANDOM}»\nHOOK=https://a.example/?token=«abc»&page=2\n`],
  [".env", `ALERT_WEBHOOK_URL=https://a.example/«in/abc»\nMAILER=«${RANDOM.toLowerCase()}»\n`],
  [
    ".env",
    `SIGNER="«${PEM}»"\nAPI_KEYS=["«one»", "«two»"]\nCREDENTIALS='{"user": "«me»", "word": "«hunter2»"}'\n`,
  ],
  [".env", `PASSWORD=«hunter2hunter2»\nCOMMAND=login me «hunter2hunter2»\nSECRET=«\${OTHER:-hunter2}»\n`],
  [".env", "DBPASS=«hunter2»\nSMTP_PSW=«hunter3»\n"],
  [".envrc", 'export GITHUB_TOKEN="«hunter2»"\nexport OTHER_TOKEN=$(pass show other)\nlayout python\n'],
  [
    ".npmrc",
    "registry=https://a.example/\n//a.example/:_authToken=«hunter2»\n_auth=«aHVudGVy»\nalways-auth=true\n",
  ],
  [".yarnrc", '"//a.example/:_authToken" "«hunter2»"\nregistry "https://a.example"\n'],
  [".yarnrc.yml", 'npmScopes:\n  team:\n    npmAuthToken: "«hunter2»"\n    npmAuthIdent: «me:hunter3»\n'],
  [".pypirc", "[pypi]\nusername = __token__\npassword = «hunter2»\n"],
  [".netrc", "machine a.example login me password «hunter2»\ndefault\n  password «hunter3»\n"],
  [".env", 'PASSWORD=«[ab]cd»\nOTHER_PASSWORD=«{"abc»\n'],
  [
    "secrets.yaml",
    'api_keys:\n- «one» # ours\n- "«two»"\npasswords:\n  admin: «three»\n\n  guest: «four»\nauth:\n  host: a.example\n  token:\n    «five»\nport: 80\n',
  ],
  ["secrets.toml", 'tokens = [\n  "«one»",\n]\npasswords = { admin = "«two»" }\n'],
  [".pgpass", "db:5432:*:app:«hun:ter2»\n"],
  [".git-credentials", "https://me:«hunter2»@a.example\n"],
  ["secrets.yml", "production:\n  secret_key_base: |\n    «one\n    two»\n  host: a.example\n"],
  ["prod.auto.tfvars", 'region = "eu-west-1"\ndb_password = "«hunter2»"\ntls_key = <<EOT\n«one\ntwo»\nEOT\n'],
  [
    "app-0123456789ab.json",
    `{"type":"service_account","private_key":"«${PEM.replaceAll("\n", "\\n")}»","project_id":"app"}`,
  ],
  [".docker/config.json", '{"auths": {"a.example": {"auth": "«aHVudGVy»"}}}'],
  [".mcp.json", '{"mcpServers": {"a": {"env": {"API_KEY": "«hunter2»", "MODE": "fast"}}}}'],
  ["certs/dev.pem", `-----BEGIN CERTIFICATE-----\n${RANDOM}${RANDOM}\n-----END CERTIFICATE-----\n«${PEM}»\n`],
  ["config/master.key", "«0123456789abcdef0123456789abcdef»\n"],
  ["release.jks", "«\xfe\xed\xfe\xed\0\0\0\x02»"],
  [".env.example", `API_KEY=your-key-here\nDB=postgres://app:app@db/app\nOOPS=«${TOKEN}»\n`],
  [
    ".git/config",
    '[remote "o"]\n\turl = https://me:«hunter2»@a.example/r\n[http]\n\textraheader = AUTHORIZATION: basic «aHVudGVy»\n',
  ],
];

const HARMLESS = `# Auth: see the wiki
NODE_ENV=development
API_KEY=
SECRET=""   # fill this in
TOKEN=\${OTHER_TOKEN}
AUTH_ENABLED=true
AUTH_PROVIDER=google
NEXTAUTH_URL=http://localhost:3000
AUTH_URL=https://login.example/oauth/authorize
JWT_EXPIRES_IN=7d
MAX_TOKENS=4096
MAX_OUTPUT_TOKEN=2048
AUTH_REDIRECT=/dashboard
OAUTH_CALLBACK=http://localhost:3000/auth/callback
AUTH_GUARD=web
JWT_ALGO=HS256
WEBHOOK_HOST=0.0.0.0
MONGO_URI=mongodb://db/app?authSource=admin
GOOGLE_APPLICATION_CREDENTIALS=./service-account.json
DATABASE_URL=postgres://app@localhost:5432/app_development
OTHER_URL=postgres://\${DB_USER}:\${DB_PASSWORD}@db/app
TENANT=3f2504e0-4f89-41d3-9a0c-0305e82c3301
COMMIT_SHA=da39a3ee5e6b4b0d3255bfef95601890afd80709
MODEL=meta-llama/Meta-Llama-3.1-70B-Instruct-Turbo
JAVA_HOME=/usr/lib/jvm/java-17-openjdk-amd64
`;

const ENCODINGS: Record<string, (text: string) => string> = {
  plain: (text) => text,
  "with a byte order mark and CRLF": (text) => `\xef\xbb\xbf${text.replaceAll("\n", "\r\n")}`,
  "in UTF-16": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le").toString("latin1"),
};

describe.each(Object.entries(ENCODINGS))("%s", (encoding, encode) => {
  const files = FILES.filter(([name]) => encoding === "plain" || !/\.(?:jks|key)$/.test(name));

  test.each(files)("%s loses its secrets and nothing else, and gets them back (%#)", (name, marked) => {
    const real = encode(marked.replace(/[«»]/g, ""));
    const lineEnd = encoding === "plain" ? "\n" : "\r\n";
    const expected = marked.replace(/«(.*?)»/gs, (_, value) =>
      masker.placeholderFor(value.replaceAll("\n", lineEnd)),
    );
    const shown = masker.mask(real, formatOf(name));
    expect(shown).toBe(encode(expected));
    expect(masker.unmask({ real, shown, edited: shown }, formatOf(name))).toEqual({ content: real });
    expect(findFileSecrets(shown, formatOf(name))).toEqual([]);
  });

  test("harmless settings stay", () => {
    expect(findFileSecrets(encode(HARMLESS), "settings")).toEqual([]);
  });
});

test("a key of a fixed size keeps its size and alphabet", () => {
  const key = Buffer.alloc(32, "secret");
  const shown = masker.mask(
    `APP_KEY=base64:${key.toString("base64")}\nKEY=${key.toString("hex")}`,
    "settings",
  );
  const [, base64 = "", hex = ""] = /^APP_KEY=base64:(.*)\nKEY=(.*)$/.exec(shown) ?? [];
  for (const bytes of [Buffer.from(base64, "base64"), Buffer.from(hex, "hex")]) {
    expect(bytes).toHaveLength(32);
    expect(bytes).not.toEqual(key);
  }
});

test.each(["src/env.ts", "package.json", "node_modules/a/.env", ".git/refs/heads/fix.key", "debug.keystore"])(
  "%s is not searched",
  (name) => expect(formatOf(name)).toBeUndefined(),
);

test("a JSON file with a likely name and no login is left alone", () => {
  expect(
    findFileSecrets('{"password": "Password", "token": "Your token"}', formatOf("locales/en/auth.json")),
  ).toEqual([]);
});

test.each([
  ["a value that begins with its name", (guess: string) => `X_TOKEN="API_KEY=${guess}"\n`],
  ["a repetition", (guess: string, secret: string) => `NOTE=${secret}\nX_TOKEN="\nNOTE=${guess}"\n`],
  ["the end of a block", (guess: string, secret: string) => `X_TOKEN=<<${guess}\n-\n${secret}\n`],
])("the outcome of an edit does not reveal how a secret begins: %s", (_, addition) => {
  const real = "A=1\nAPI_KEY=violet-harbour-42\n";
  const shown = masker.mask(real, "settings");
  const [right, wrong] = ["vio", "abc"].map((guess) => {
    const edited = shown + addition(guess, masker.placeholderFor("violet-harbour-42"));
    const result = masker.unmask({ real, shown, edited }, "settings");
    if ("fault" in result) return result.fault;
    return masker.mask(result.content, "settings").replace(/lorica-masked-\w+|vio|abc/g, "");
  });
  expect(right).toBe(wrong);
});

test.each([
  ["begins", "NOTE=violet", "NOTE=yellow"],
  ["ends", "harbour-42 now", "harbour-17 now"],
])("an edit does not reveal how a secret %s that the user's file repeats", (_, right, wrong) => {
  const real = "API_KEY=violet-harbour-42\nNOTE=violet-harbour-42 now\n";
  const shown = masker.mask(real, "settings");
  const adding = (lines: string) =>
    masker.unmask({ real, shown, edited: shown.replace("\n", `\n${lines}`) }, "settings");
  expect(adding(`X_TOKEN="${right}"\n`)).toEqual(adding(`X_TOKEN="${wrong}"\n`));
  const ordinary = "PORT=1\nNEW_TOKEN=made-up-1\n";
  expect(adding(ordinary)).toEqual({ content: real.replace("\n", `\n${ordinary}`) });
});

test("no edit makes a file too large to be searched", () => {
  const shown = masker.mask(PEM, "key");
  const edited = `-----BEGIN CERTIFICATE-----\n${shown}`.padEnd(1 << 20, "\n");
  expect(masker.unmask({ real: PEM, shown, edited }, "key")).toEqual({ fault: "exposes-secret" });
});

test("no edit brings a secret to where the next run would show it", () => {
  const real = "API_KEY=hunter2\nURL=https://me:hunter3@a.example/\n";
  const shown = masker.mask(real, "settings");
  const placeholders = ["hunter2", "hunter3"].map((value) => masker.placeholderFor(value));
  const pieces = [
    ...placeholders,
    "TOKEN=",
    "NAME=",
    "\n",
    "\r",
    '"',
    "'",
    " #",
    "$",
    "{",
    "}",
    "./",
    "[",
    " ",
    "\0",
    "://",
    "@",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(""));
  let accepted = 0;
  const property = fc.property(text, fc.nat(shown.length), text, (first, at, second) => {
    const edited = first + shown.slice(0, at) + second + shown.slice(at);
    const result = masker.unmask({ real, shown, edited }, "settings");
    if ("fault" in result) return;
    accepted++;
    expect(result.content).toMatch(/hunter2/);
    expect(result.content).toMatch(/hunter3/);
    expect(hasPlaceholder(result.content)).toBe(false);
    expect(masker.mask(result.content, "settings")).not.toContain("hunter");
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(accepted).toBeGreaterThan(200);
});

test.each([
  "a",
  "token=",
  'token="',
  "token=[",
  "keys:\n",
  "keys={",
  "- keys:\n",
  "token=x://",
  "token={ ",
  "token=<<A\n",
  "://a:",
  "a1".repeat(12).concat(" "),
  " ",
])("a large file of %j does not hold up a run", (piece) => {
  const real = `SECRET=hunter2\n${piece.repeat(500_000 / piece.length)}`;
  expect(masker.mask(real, "settings")).not.toContain("hunter2");
});

test("a byte order mark in front of plain text does not hide its secrets", () => {
  for (const start of ["\xff\xfe\n", "\xff\xfe\n\n", "\xfe\xff\0\n", "\xfe\xff\0\0\n"])
    expect(masker.mask(`${start}API_KEY=made-up-Password-7\n`, "settings")).not.toContain("made-up");
});
