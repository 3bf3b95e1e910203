import { GIT } from "../git-server.js";
import { ALLOW_CACHES, ALLOW_GIT, ALLOW_REGISTRY, type Exclusion, type Job, json, sh } from "../job.js";
import { pinnedPnpm, REGISTRY } from "../registry.js";
import { bun, corepack, fnm, mise, nativePnpm, npm, nvmNode, pnpm, yarnBerry, yarnClassic } from "./tools.js";

const MANIFEST = { name: "app", version: "1.0.0", scripts: { test: "node check.js" } };
const CHECK = 'require("node:assert").equal(require("greeting"), "hello");\n';
const IGNORE = "node_modules\n.yarn\n.pnp.*\n";

const PROJECT = { ".gitignore": IGNORE, "package.json": json(MANIFEST), "check.js": CHECK };

/** Two packages, of which `web` depends on `shared` by the given range. */
export function monorepo(range: string): Record<string, string> {
  return {
    ".gitignore": IGNORE,
    "package.json": json({ name: "root", private: true, workspaces: ["packages/*"] }),
    "pnpm-workspace.yaml": 'packages: ["packages/*"]\n',
    "packages/shared/package.json": json({
      ...MANIFEST,
      name: "shared",
      dependencies: { greeting: "^1.0.0" },
    }),
    "packages/shared/index.js": 'module.exports = require("greeting");\n',
    "packages/shared/check.js": CHECK,
    "packages/web/package.json": json({ ...MANIFEST, name: "web", dependencies: { shared: range } }),
    "packages/web/check.js": CHECK.replace("greeting", "shared"),
  };
}

const PNPM_STATE: Exclusion[] = [
  {
    paths: /node_modules\/(\.modules\.yaml|\.pnpm-workspace-state-v1\.json)$/,
    because: "They hold the time of the install. The jobs check that the other side accepts them.",
  },
];

export const JAVASCRIPT_JOBS: Job[] = [
  {
    name: "npm installs from the registry in ~/.npmrc, which also holds a token",
    tools: [npm],
    files: PROJECT,
    setup: `echo ${REGISTRY.replace("http:", "")}/npm/:_authToken=made-up-token >> ~/.npmrc`,
    script:
      "npm install greeting@1.0.0; npm install -D shout; npm update; npm test; npx shout; git add .; git commit -m deps",
    flags: ALLOW_REGISTRY,
    afterwards: "npm ci; npm test",
  },
  {
    name: "npm ci works offline from the user's cache",
    tools: [npm],
    files: PROJECT,
    setup: "npm install greeting; commit deps",
    script: "npm ci --offline; npm test",
    flags: ALLOW_CACHES,
  },
  {
    name: "npm builds a native dependency and installs one from git",
    tools: [npm],
    files: { ...PROJECT, "package.json": json({ ...MANIFEST, allowScripts: { addon: true } }) },
    setup: sh`git init -q /tmp/library; cd /tmp/library; echo '{"name":"library","version":"1.0.0"}' > package.json; commit first; publish`,
    script: sh`npm install addon git+${GIT}/library.git; test "$(node_modules/addon/answer)" = 42`,
    flags: [...ALLOW_REGISTRY, ...ALLOW_GIT],
  },
  {
    name: "npx runs a package that is not installed, and npm versions and packs the project",
    tools: [npm],
    files: PROJECT,
    script: "npx --yes shout > shouted.txt; git add .; git commit -m shout; npm version minor; npm pack",
    flags: ALLOW_REGISTRY,
  },
  {
    name: "a run in a subfolder of npm workspaces uses the hoisted node_modules",
    tools: [npm],
    files: monorepo("*"),
    setup: "npm install -D shout; commit deps",
    cwd: "packages/web",
    script: "npm test; npx shout > shouted.txt; git add .; git commit -m shout",
  },
  {
    name: "pnpm installs a monorepo, which then works outside",
    tools: [pnpm],
    files: monorepo("workspace:*"),
    script:
      "pnpm install; pnpm --filter web add -D shout; pnpm -r test; pnpm --filter web exec shout; pnpm dlx shout",
    flags: ALLOW_REGISTRY,
    afterwards: "pnpm --filter web add greeting@1.0.0; pnpm -r test",
    exclusions: PNPM_STATE,
  },
  {
    name: "pnpm adds to a project that was installed outside",
    tools: [pnpm],
    files: PROJECT,
    setup: "pnpm add greeting; commit deps",
    script: "pnpm install --frozen-lockfile; pnpm add -D shout; pnpm test",
    flags: ALLOW_REGISTRY,
    afterwards: "pnpm remove shout; pnpm test",
    exclusions: PNPM_STATE,
  },
  {
    name: "pnpm installs offline from the user's store",
    tools: [pnpm],
    files: monorepo("workspace:*"),
    setup: "pnpm install; commit lock; git clean -qfdx",
    script: "pnpm install --offline --frozen-lockfile; pnpm -r test",
    flags: ALLOW_CACHES,
    exclusions: PNPM_STATE,
  },
  {
    name: "a run in a subfolder of a pnpm monorepo tests and commits",
    tools: [pnpm],
    files: monorepo("workspace:*"),
    setup: "pnpm install; commit lock",
    cwd: "packages/web",
    script: "echo '// Checked.' >> check.js; pnpm test; git commit -am checked",
  },
  {
    name: "the native pnpm 12, from its own installer's folder, adds to a monorepo",
    tools: [nativePnpm],
    files: monorepo("workspace:*"),
    setup: "pnpm install; commit lock",
    script: "pnpm --filter web add shout; pnpm -r test",
    flags: ALLOW_REGISTRY,
    afterwards: "pnpm install --frozen-lockfile; pnpm -r test",
    exclusions: [
      ...PNPM_STATE,
      {
        paths: /\/\.pnpm-task-run-state-v1\/./,
        names: true,
        because: "Each run's id holds its time and process id.",
      },
    ],
  },
  {
    name: "Corepack downloads the project's pnpm",
    tools: [corepack],
    files: { ...PROJECT, "package.json": json({ ...MANIFEST, packageManager: pinnedPnpm() }) },
    script: "pnpm add greeting; pnpm test",
    flags: ALLOW_REGISTRY,
    exclusions: PNPM_STATE,
  },
  {
    name: "Corepack runs the pnpm that it downloaded outside",
    tools: [corepack],
    files: { ...PROJECT, "package.json": json({ ...MANIFEST, packageManager: pinnedPnpm() }) },
    setup: "pnpm add greeting; commit deps",
    script: "pnpm test",
  },
  {
    name: "Yarn classic installs workspaces",
    tools: [yarnClassic],
    files: monorepo("1.0.0"),
    script: "yarn install; yarn workspace web add shout; yarn workspaces run test",
    flags: ALLOW_REGISTRY,
    afterwards: "yarn check --integrity",
  },
  {
    name: "Yarn classic installs offline from the user's cache",
    tools: [yarnClassic],
    files: PROJECT,
    setup: "yarn add greeting; commit deps; rm -r node_modules",
    script: "yarn install --offline --frozen-lockfile; yarn test",
    flags: ALLOW_CACHES,
  },
  {
    name: "Yarn Berry installs with Plug'n'Play, and the user installs again outside",
    tools: [yarnBerry],
    files: monorepo("workspace:*"),
    script: "yarn install; yarn workspaces foreach --all run test",
    flags: ALLOW_REGISTRY,
    afterwards: "yarn install --immutable; yarn workspace web test",
  },
  {
    name: "Yarn Berry runs a project whose packages are in the user's global cache",
    tools: [yarnBerry],
    files: PROJECT,
    setup: "yarn add greeting; commit deps",
    script: "yarn test; yarn install --immutable",
    flags: ALLOW_CACHES,
  },
  {
    name: "Bun installs, tests and bundles",
    tools: [bun],
    files: {
      ...PROJECT,
      "greeting.test.ts": 'import text from "greeting";\ntest("greets", () => expect(text).toBe("hello"));\n',
    },
    script: "bun add greeting; bun test; bun build check.js --target node --outdir dist; bunx shout",
    flags: ALLOW_REGISTRY,
    afterwards: "bun install --frozen-lockfile; bun run test",
  },
  {
    name: "Node and npm come from nvm's folder",
    tools: [nvmNode],
    files: PROJECT,
    setup: "npm install --global shout",
    script: "node -p process.execPath | grep /.nvm/; npm install greeting; npm test; shout",
    flags: ALLOW_REGISTRY,
  },
  {
    name: "fnm selects the project's Node",
    tools: [fnm],
    files: PROJECT,
    setup: "node --version > .node-version",
    script: sh`
      node -p process.execPath | grep /fnm/node-versions/
      eval "$(fnm env --shell bash)"; fnm use
      npm install greeting; fnm exec npm test`,
    flags: ALLOW_REGISTRY,
  },
  {
    name: "mise's shims select Node, and mise runs a task",
    tools: [mise],
    files: {
      "mise.toml": '[env]\nSTAGE = "test"\n\n[tasks.stage]\nrun = "node -p process.env.STAGE > stage.txt"\n',
    },
    setup: "mise trust",
    script: "node -p process.execPath | grep /mise/installs/; mise run stage; grep test stage.txt",
  },
  {
    name: "npm installs a global tool under nvm's Node, and the job uses it",
    tools: [nvmNode],
    script: "npm install --global shout; shout > shouted.txt",
    flags: ALLOW_REGISTRY,
  },
];
