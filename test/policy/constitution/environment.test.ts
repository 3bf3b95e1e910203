import { expect, test } from "vitest";
import { filterEnvironment } from "../../../src/policy/constitution/environment.js";

const DEFAULTS = { allow: [], deny: [], set: {} };

function variables(names: string): Record<string, string> {
  return Object.fromEntries(names.split(" ").map((name) => [name, "x"]));
}

test("ordinary variables pass, secrets are withheld by name, and pointers to the host are dropped", () => {
  const ordinary = variables(
    "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM KEYMAP MAX_TOKENS GOPROXY",
  );
  const secret = {
    ...variables("GH_TOKEN OPENAI_API_KEY PGPASSWORD MYSQL_PWD DB_PASS npm_config__authToken BW_SESSION"),
    DATABASE_URL: "postgres://me:pw@db/x",
    HARMLESS: `ghp_${"a1".repeat(18)}`,
  };
  const pointers = variables(
    "SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS DISPLAY TMUX https_proxy NO_PROXY LORICA_AGENT",
  );
  expect(filterEnvironment(DEFAULTS, { ...ordinary, ...secret, ...pointers })).toEqual({
    passed: ordinary,
    withheld: Object.keys(secret).sort(),
  });
});

test("allow lets through all but LORICA_HOME, set adds, and deny wins over both", () => {
  const environment = { allow: ["*"], deny: ["AWS_*", "A*B*A"], set: { AWS_REGION: "r", CI: "1" } };
  expect(filterEnvironment(environment, variables("GH_TOKEN DISPLAY LORICA_HOME AWS_KEY CI ABA AB"))).toEqual(
    {
      passed: { ...variables("GH_TOKEN DISPLAY AB"), CI: "1" },
      withheld: ["ABA", "AWS_KEY", "AWS_REGION"],
    },
  );
});

test("git is not left counting a setting that was withheld", () => {
  const env = {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "http.extraHeader",
    GIT_CONFIG_VALUE_0: "Accept: x",
  };
  expect(filterEnvironment(DEFAULTS, env).passed).toEqual(env);
  const { passed } = filterEnvironment(DEFAULTS, { ...env, GIT_CONFIG_VALUE_0: "Authorization: Basic x" });
  expect(Object.keys(passed)).toEqual(["GIT_CONFIG_KEY_0"]);
});
