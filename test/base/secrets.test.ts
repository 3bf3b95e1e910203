import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { redactCommand, redactText, secretValues } from "../../src/base/secrets.js";

const R = "[redacted]";
const BODY = "a1B2c3D4".repeat(5);
const PEM_LABEL = ["OPENSSH", "PRIVATE", "KEY"].join(" ");
const PEM = `-----BEGIN ${PEM_LABEL}-----\n${BODY}\n-----END ${PEM_LABEL}-----`;
const TOKENS = [
  ...["ghp_", "github_pat_", "glpat-", "sk-ant-api03-", "sk_live_", "hf_", "npm_", "xoxb-"].map(
    (p) => p + BODY,
  ),
  `AKIA${"A1".repeat(8)}`,
  `AIza${BODY.slice(0, 35)}`,
  `eyJ${BODY}.eyJ${BODY}.${BODY}`,
  PEM,
];

/** `§` marks the secret. */
const COMMANDS = [
  ["git", "clone", "https://§@example.com/a.git"],
  ["curl", "https://example.com/?page=2&access_token=§&q=x"],
  ["curl", "https://example.com/?key=§"],
  ["curl", "https://example.com/?X-Amz-Signature=§"],
  ["tool", "--password", "§", "--verbose"],
  ["tool", "--token=§", "next"],
  ["tool", "--api-key", "§"],
  ["tool", "-clientSecret", "§"],
  ["java", "-Ddb.password=§", "Main"],
  ["env", "PGPASSWORD=§", "psql"],
  ["env", "AWS_SECRET_ACCESS_KEY=§", "aws"],
  ["curl", "-H", "Authorization: §", "example.com"],
  ["curl", "-H", "cookie: §", "example.com"],
  ["curl", "-H", "X-Api-Key:§", "example.com"],
  ["/usr/bin/curl", "-H", "Accept: a; q=1", "-u", "§", "example.com"],
  ["curl", "-Ou", "§", "example.com"],
  ["curl", "-HAuthorization: §", "example.com"],
  ["openssl", "rsa", "-passin", "pass:§"],
  ["curl", "-su§", "example.com"],
  ["curl", "--user=§", "example.com"],
  ["sudo", "mysql", "-uroot", "-p§", "shop"],
  ["sshpass", "-p", "§", "ssh", "-p", "22", "host"],
  ["docker", "login", "-p", "§", "example.com"],
  ["redis-cli", "-a", "§", "ping"],
  ["npm", "config", "set", "//example.com/:_authToken", "§"],
  ["curl", "-d", '{"user":"me","password":"§","n":1}'],
  ["curl", "-d", '{"apiKey" : "§"}'],
];

const ORDINARY = [
  ["git", "checkout", "3f786850e387550fdab836ed7e6dc881de23001b"],
  ["git", "commit", "--author", "A <a@example.com>", "-m", "auth: check the token first"],
  ["git", "clone", "git@example.com:team/tokens.git"],
  ["git", "clone", "ssh://git@example.com/team/a.git"],
  ["mkdir", "-p", "src/auth/keys"],
  ["llm", "--max-tokens", "100", "--max_tokens=5", "--token-file", "t.txt"],
  ["docker", "login", "--password-stdin", "example.com"],
  ["docker", "run", "-u", "1000:1000", "-p", "80:80", "auth:latest"],
  ["mysql", "-p", "shop"],
  ["psql", "--no-password", "shop"],
  ["sort", "--key=2", "--key", "3"],
  ["ssh", "-o", "StrictHostKeyChecking=no", "-p", "22", "host"],
  ["curl", "http://localhost:4873/@scope/name", "-d", '{"key":"colour","auth":true}'],
  ["env", "GIT_AUTHOR_NAME=A", "PWD=/a", "TOKENIZERS_PARALLELISM=false"],
  ["grep", "password=", "sk-learn-tutorial-notebooks"],
];

function script(argv: string[]): string {
  return argv.map((word) => (/^[\w§/=:.-]+$/.test(word) ? word : `'${word}'`)).join(" ");
}

function filled(argv: string[], value: string): string[] {
  return argv.map((word) => word.replace("§", value));
}

describe.each(COMMANDS.map((argv) => [script(argv), argv] as const))("%s", (text, argv) => {
  test("loses its secret as arguments", () => {
    expect(redactCommand(filled(argv, "me:hunter2"), [])).toEqual(filled(argv, R));
  });

  test("loses its secret in a script, and in a script within a script", () => {
    const line = `cd x && ${text}; ls -p x`;
    for (const nested of [line, `bash -c ${JSON.stringify(line)}`]) {
      const command = ["sh", "-c", nested];
      expect(redactCommand(filled(command, "me:hunter2"), [])).toEqual(filled(command, R));
    }
  });
});

test.each(ORDINARY)("ordinary arguments stay: %s %s %s", (...argv) => {
  expect(redactCommand(argv, [])).toEqual(argv);
  expect(redactText(script(argv), [])).toBe(script(argv));
});

test.each(TOKENS.map((token) => [token.slice(0, 8), token]))(
  "a token like %s goes wherever it is",
  (_, token) => {
    expect(redactText(`echo "${token}" > f`, [])).toBe(`echo "${R}" > f`);
  },
);

test.each([
  ["tool --password 'two words' x", `tool --password '${R}' x`],
  ["mysql -p'two words' x", `mysql -p'${R}' x`],
  ['TOKEN="a \\" b" run', `TOKEN="${R}" run`],
  ["TOKEN='it'\\''s' run", `TOKEN='${R}' run`],
  ["tool --token \\\n  abc x", `tool --token \\\n  ${R} x`],
  ['run(["sshpass", "-p", "abc", "ssh"])', `run(["sshpass", "-p", "${R}", "ssh"])`],
  ["password: abc\nuser: me", `password: ${R}\nuser: me`],
  ["Cookie: a=1; b=2\r\nHost: x", `Cookie: ${R}\r\nHost: x`],
  ["psql postgres://me:a/b#c@db/x", `psql postgres://${R}@db/x`],
  ["redis://:p@ss@db", `redis://${R}@db`],
  [`cut short ${PEM.slice(0, 60)}`, `cut short ${R}`],
  ["TOKEN=$(cat f) run --token $TOKEN", "TOKEN=$(cat f) run --token $TOKEN"],
])("%j", (text, expected) => {
  expect(redactText(text, [])).toBe(expected);
});

test("an assignment is one value in an argument, and one word in a script", () => {
  expect(redactCommand(["env", "PASSWORD=two words"], [])).toEqual(["env", `PASSWORD=${R}`]);
  expect(redactCommand(["sh", "-c", "PASSWORD=a make"], [])).toEqual(["sh", "-c", `PASSWORD=${R} make`]);
});

test("known values are removed wherever they appear, overlapping or not", () => {
  expect(redactText("xabcdefghijx", ["abcdefgh", "cdefghij", ""])).toBe(`x${R}x`);
  const secret = fc.stringMatching(/^[A-Z0-9+/.*(]{8,30}$/);
  fc.assert(
    fc.property(fc.string(), secret, fc.string(), (before, value, after) => {
      expect(redactCommand(["tool", before + value + after], [value]).join(" ")).not.toContain(value);
    }),
    { seed: 1 },
  );
});

test("secretValues takes long values of secret-looking variables", () => {
  const env = {
    API_TOKEN: "long-enough",
    SHORT_TOKEN: "true",
    DATABASE_URL: "postgres://me:pw@db/x",
    SSH_AUTH_SOCK: "/run/agent.sock",
    PWD: "/some/long/folder",
    UNSET_TOKEN: undefined,
  };
  expect(secretValues(env)).toEqual([env.API_TOKEN, env.DATABASE_URL]);
});

test("a secret is still found after 32 KB of text made to stall a pattern", () => {
  for (const unit of ["a", "key=", "eyJ", "://a:", "sk-", "\\", '"', "token ", "a.", " ", "-----BEGIN "]) {
    const text = `${unit.repeat(32_768 / unit.length)}\n x ${TOKENS[0]}`;
    expect(redactText(text, []), unit).not.toContain(BODY);
  }
});
