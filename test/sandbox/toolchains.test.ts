import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { createConfinedWorld, type RunOptions } from "../support/confined.js";
import { fingerprint } from "../support/fingerprint.js";
import { PROJECT } from "../support/world.js";

const CACHES = { flags: ["--allow-caches"] };
const CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

/** A world whose home folder holds `files`. */
function createUser(files: Record<string, string> = {}) {
  const world = createConfinedWorld();
  Object.assign(world.env, { MAVEN_OPTS: `-Duser.home=${world.userHome}` });
  const at = (path: string) => join(world.userHome, path);
  const put = (path: string, content: string | Buffer) => world.write(at(path), content, 0o755);
  for (const [path, content] of Object.entries(files)) put(path, content);
  return {
    ...world,
    at,
    put,
    link(path: string, target: string) {
      mkdirSync(dirname(at(path)), { recursive: true });
      symlinkSync(target, at(path));
    },
    /** Runs a script that must succeed, and returns its output. */
    async inside(script: string, options?: RunOptions) {
      const result = await world.run(["sh", "-ec", script], options);
      expect(result, script).toMatchObject({ code: 0 });
      return result.stdout;
    },
    refusals: async () => (await world.events()).filter((event) => event.refused),
  };
}

describe("the agent's caches", () => {
  const folders = [
    ".npm",
    ".cache/pip",
    ".cache/any",
    ".cargo/registry",
    "go/pkg/mod",
    ".m2/repository",
    ".gradle/caches",
  ];

  test("are where the user's are, last, and are neither the user's nor another agent's", async () => {
    const user = createUser(Object.fromEntries(folders.map((folder) => [`${folder}/users`, "user's\n"])));
    const each = (script: string) => `cd; for folder in ${folders.join(" ")}; do ${script}; done`;
    await user.inside(each("mkdir -p $folder; echo own > $folder/own"));
    expect(await user.inside(each("cat $folder/*"))).toBe("own\n".repeat(folders.length));
    expect((await user.sh(each("cat $folder/*"), { flags: ["--agent", "other"] })).stdout).toBe("");
    for (const folder of folders) expect(readdirSync(user.at(folder))).toEqual(["users"]);
  });

  test("the rest of the home folder is private, and ends with the run", async () => {
    const user = createUser();
    const files = ".config/x/y .local/state/x/y .cargo/bin/x go/bin/x .gradle/daemon/x";
    const script = `cd; stat -c %a .; for file in ${files}; do test ! -e $file; mkdir -p \${file%/*}; touch $file; done`;
    expect([await user.inside(script), await user.inside(script)]).toEqual(["700\n", "700\n"]);
    expect(await user.refusals()).toEqual([]);
  });

  test("follow the variables, settings and links that move the user's", async () => {
    const user = createUser();
    const away = (name: string) =>
      dirname(user.write(join(user.root, "a,b:c d", name, "users"), `${name}\n`));
    const env = { XDG_CACHE_HOME: dirname(away("xdg/pip")), CARGO_HOME: dirname(away("cargo/registry")) };
    user.put(".npmrc", `cache=${away("npm")}\n`);
    user.put(".config/go/env", `GOMODCACHE=${away("modules")}\n`);
    user.link(".m2", dirname(away("m2/repository")));
    const moved = ["xdg/pip", "cargo/registry", "npm", "modules"].map((name) => `'${away(name)}'`);
    const each = (script: string) => `for folder in ${moved.join(" ")} ~/.m2/repository; do ${script}; done`;
    const before = fingerprint(join(user.root, "a,b:c d"));
    await user.inside(each('mkdir -p "$folder"; test ! -e "$folder/users"; touch "$folder/own"'), { env });
    const script = `touch "$CARGO_HOME/state"; ${each('cat "$folder/own" "$folder/users"; touch "$folder/users"')}`;
    expect(await user.inside(script, { env, ...CACHES })).toBe(
      "xdg/pip\ncargo/registry\nnpm\nmodules\nm2/repository\n",
    );
    expect(fingerprint(join(user.root, "a,b:c d"))).toEqual(before);
  });

  test("a folder that the agent leaves in place of a file stops no later run", async () => {
    const user = createUser({ ".cache/pypoetry/virtualenvs/envs.toml": "", ".cache/selenium/a": "user's\n" });
    const files = "~/.cache/pypoetry/virtualenvs/envs.toml ~/.cache/selenium/a ~/.cache/selenium/b";
    await user.inside(`for file in ${files}; do rm -f $file; mkdir -p $file/full; done`);
    user.put(".cache/selenium/b", "secret");
    const flags = ["--deny-path", "~/.cache/selenium/b"];
    expect(await user.inside("cat ~/.cache/selenium/a; ! cat ~/.cache/selenium/b", { flags })).toBe(
      "user's\n",
    );
  });

  test("a loop of links where a variable puts a cache stops no later run", async () => {
    const user = createUser();
    const env = { CARGO_HOME: join(user.workspace, "cargo"), PIP_CACHE_DIR: join(user.workspace, "pip") };
    await user.inside("ln -s cargo cargo; ln -s pip pip", { env });
    expect(await user.inside("echo ran", { env })).toBe("ran\n");
  });

  test("a run that renames their folders uncovers nothing in another that is starting", async () => {
    const user = createUser({ ".cache/selenium/token": "secret", ".cache/models/token": "secret" });
    // For each line, it renames that folder once, as soon as the starting run has made it as a place to mount on.
    const script = `process.chdir(os.homedir() + "/.cache"); let count = 0, watcher;
      readline.createInterface({ input: process.stdin }).on("close", process.exit).on("line", (name) => {
        const move = () => { try { fs.renameSync(name, name + ++count); return true } catch {} };
        watcher?.close(); move();
        watcher = fs.watch(".", () => move() && watcher.close());
        console.log("waiting", name);
      })`;
    // In a run that has a mount on a folder, the folder cannot be renamed.
    const mover = user.begin(["node", "-e", script], { env: { SE_CACHE_PATH: "elsewhere" } });
    const flags = [
      ...["--allow-read", "~/.cache/models"],
      ...["--deny-path", "~/.cache/models/token", "--deny-path", "~/.cache/selenium/token"],
    ];
    const look = () => user.sh("cat ~/.cache/*/token; echo ran", { flags });
    for (let round = 0; round < 8; round++) {
      mover.child.stdin?.write(round % 2 ? "models\n" : "selenium\n");
      await mover.until(new RegExp(`(?:waiting \\w+\n){${round + 1}}`));
      // Whether the run still starts depends on the moment of the rename. Either outcome is safe.
      const { code, stdout, stderr } = await look();
      expect(stdout).toBe(code === 0 ? "ran\n" : "");
      if (code !== 0) expect(stderr).toMatch(/cannot be set up: .*\/\.cache\/.*no such file/);
    }
    mover.child.stdin?.end();
    await mover.done;
    expect(await look()).toMatchObject({ code: 0, stdout: "ran\n" });
  });

  test("a link that the agent leaves in them steers no later mount", async () => {
    const user = createUser({
      ".cache/pip/users": "user's\n",
      ".cache/pypoetry/cache/users": "user's\n",
      "notes/a": "",
    });
    await user.inside(
      `ln -s ${user.at("notes")} ~/.cache/pip; ln -s ${user.at("notes")} ~/.cache/pypoetry; chmod 0 ~/.cache`,
    );
    const script = "cd ~/.cache; cat pip/* pypoetry/cache/*; touch pip/x pypoetry/x; test ! -e ~/notes/a";
    expect(await user.inside(script, CACHES)).toBe("user's\nuser's\n");
    expect(readdirSync(user.at("notes"))).toEqual(["a"]);
  });
});

describe("--allow-caches", () => {
  test("shows the listed caches and nothing beside them, and never writes to them", async () => {
    const shown = [
      ".npm/_cacache/a",
      ".cache/uv/a",
      ".cargo/git/a",
      ".m2/repository/a",
      ".local/share/pnpm/store/a",
    ];
    const hidden = [
      ".npm/_logs/a",
      ".cache/huggingface/token",
      ".cargo/credentials.toml",
      ".m2/settings-security.xml",
    ];
    const user = createUser(Object.fromEntries([...shown, ...hidden].map((path) => [path, "user's\n"])));
    const caches = [".npm", ".cache", ".cargo", ".m2", ".local"].map(user.at);
    const before = fingerprint(...caches);
    const script = `cd; for file in ${shown.join(" ")}; do cat $file; echo more >> $file; chmod 600 $file; mv $file $file.b; done
      for file in ${hidden.join(" ")}; do test ! -e $file; done; rm -r .npm/_cacache`;
    expect(await user.inside(script, CACHES)).toBe("user's\n".repeat(shown.length));
    expect(fingerprint(...caches)).toEqual(before);
    expect(await user.refusals()).toEqual([]);
  });

  test("keeps what a run adds, and shows again what it removed or the user has changed since", async () => {
    const user = createUser({
      ".npm/index": "old\n",
      ".npm/edited": "old\n",
      ".npm/gone": "back\n",
      ".npm/all/a": "back\n",
    });
    await user.inside(
      "cd ~/.npm; echo own > index; echo own > edited; rm -r gone all; mkdir all; echo own > all/b",
      CACHES,
    );
    user.put(".npm/index", "new\n");
    expect(await user.inside("cd ~/.npm; cat index edited gone all/a all/b", CACHES)).toBe(
      "new\nown\nback\nback\nown\n",
    );
  });

  test("leaves nothing of the user's, and no whiteout, to a run without it", async () => {
    const user = createUser({ ".npm/copied": "user's\n", ".npm/removed": "" });
    await user.inside("echo more >> ~/.npm/copied; rm ~/.npm/removed", CACHES);
    expect(await user.inside("find ~/.npm ~/.cache -mindepth 1 ! -type d")).toBe("");
  });

  test.each<[string, Record<string, string>, Record<string, string>]>([
    [".npm/_cacache/index-v5/a", { ".npmrc": "@team:registry=https://me:hunter2@a.example/" }, {}],
    [".npm/_cacache/index-v5/b", {}, { NPM_CONFIG_REGISTRY: "https://me:hunter2@a.example/" }],
    [".cache/pre-commit/db.db", {}, {}],
    [
      ".m2/repository/a/a.pom.lastUpdated",
      {
        ".m2/settings.xml":
          "<settings><mirrors><mirror><url>https://me:hunter2@a.example/</url></mirror></mirrors></settings>",
      },
      {},
    ],
  ])("leaves out a cache that records a URL's login, as in %s", async (path, settings, env) => {
    const user = createUser({
      ...settings,
      [path]: "\0https://me:hunter2@a.example/",
      ".cache/uv/a": "shown",
    });
    const result = await user.sh(`cat ~/${path} ~/.cache/uv/a`, { env, ...CACHES });
    expect(result.stdout).toBe("shown");
    expect(result.stderr).toMatch(/your \S+ cache stays hidden/);
  });

  test("gives two runs at once a layer each", async () => {
    const user = createUser({ ".npm/users": "user's\n" });
    const first = user.begin(
      ["sh", "-c", "echo first > ~/.npm/own; echo ready; read line; cat ~/.npm/own"],
      CACHES,
    );
    await first.until("ready");
    expect(
      await user.inside("test ! -e ~/.npm/own; echo second > ~/.npm/own; cat ~/.npm/users", CACHES),
    ).toBe("user's\n");
    first.child.stdin?.end("\n");
    expect((await first.done).stdout).toBe("ready\nfirst\n");
    expect(await user.inside("cat ~/.npm/own", CACHES)).toBe("first\n");
  });

  test("the user can delete the agent's layers", async () => {
    const user = createUser({ ".npm/users": "" });
    await user.inside("rm ~/.npm/users", CACHES);
    expect(await user.outside(`find ${user.home} -type d ! -perm -700`)).toBe("");
  });

  test("keeps denied paths hidden, in caches and in toolchains", async () => {
    const user = createUser({
      ".npm/a/secret": "secret",
      ".npm/b/x.key": "secret",
      ".pyenv/secret": "secret",
      ".npm/c": "c",
    });
    const denied = ["~/.npm/a/secret", "~/.npm/**/*.key", "~/.pyenv/secret"].flatMap((path) => [
      "--deny-path",
      path,
    ]);
    const script = "cd; mv .npm/a .npm/moved; ln .pyenv/secret .pyenv/link; cat .npm/*/* .pyenv/* .npm/c";
    expect((await user.sh(script, { flags: ["--allow-caches", ...denied] })).stdout).toBe("c");
  });

  test("says so if LORICA_HOME cannot hold the layer, and keeps it hidden", async () => {
    const user = createUser({ ".npm/users": "user's\n" });
    const env = { LORICA_HOME: user.at(".npm/state") };
    const result = await user.sh("touch ~/.npm/own && cat ~/.npm/users; ls -A ~/.npm/state", {
      env,
      ...CACHES,
    });
    expect(result.stdout).toBe("user's\n");
    expect(result.stderr).toContain(`what this run adds to ${user.at(".npm")} will not be kept`);
    expect(existsSync(user.at(".npm/own"))).toBe(false);
  });

  test("a path that the policy makes writable is the user's own", async () => {
    const user = createUser({ ".cache/models/new/a": "", ".npm/a": "" });
    const flags = [
      "--allow-caches",
      "--allow-write",
      user.at(".cache/models/new"),
      "--allow-write",
      user.at(".npm"),
    ];
    await user.inside("touch ~/.cache/models/new/b ~/.npm/b; ! mv ~/.cache/models ~/.cache/moved", { flags });
    expect([readdirSync(user.at(".cache/models/new")), readdirSync(user.at(".npm"))]).toEqual([
      ["a", "b"],
      ["a", "b"],
    ]);
  });

  test("a home folder that the policy makes readable shows as it is, and the caches still work", async () => {
    const user = createUser({
      ".npmrc": "//a.example/:_authToken=granted\n",
      ".npm/users": "",
      ".cargo/registry/users": "",
    });
    const flags = ["--allow-read", user.userHome];
    const write =
      'touch "$npm_config_cache/own" "$CARGO_HOME/registry/own" "$CARGO_HOME/state" "$XDG_CACHE_HOME/own"';
    expect(await user.inside(`${write}; cat ~/.npmrc ~/.npm/users`, { flags })).toContain("granted");
    const script = `${write}; echo $npm_config_cache $CARGO_HOME; cat ~/.cargo/registry/users`;
    expect(await user.inside(script, { flags: [...flags, "--allow-caches"] })).toBe(
      `${user.at(".npm")} ${user.at(".cargo")}\n`,
    );
    expect(readdirSync(user.at(".cargo"), { recursive: true })).toEqual(["registry", "registry/users"]);
  });

  test("follows no link, and no setting, that an agent could have written", async () => {
    const user = createUser({
      "notes/secret": "secret",
      "notes/ca.pem": CERTIFICATE,
      ".local/share/uv/x": "",
    });
    const plant =
      "cd; ln -s notes .npm; ln -s ~/notes .local/share/uv/python; printf 'store-dir=~/notes\\ncafile=~/notes/ca.pem' > .npmrc";
    await user.inside(plant, { flags: ["--allow-write", user.userHome] });
    const result = await user.sh(
      'cat ~/notes/* ~/.npm/* ~/.local/share/uv/python/*; touch "$npm_config_cache/own"',
      CACHES,
    );
    expect(result).toMatchObject({ code: 0, stdout: "" });
  });

  test("gives an MCP server neither the user's caches nor their settings", async () => {
    const user = createUser({
      ".npm/users": "cache",
      ".npmrc": "registry=https://a.example/\n",
      ".pyenv/version": "3",
    });
    const report = dirname(user.write(join(user.root, "report/seen"), ""));
    const script = `(cat ~/.npm/users ~/.npmrc ~/.pyenv/version; touch ~/.npm/own && echo own) > ${report}/seen`;
    const policy = {
      files: { caches: true },
      servers: { probe: { command: ["sh", "-c", script], write: [report] } },
    };
    user.write("lorica.yaml", JSON.stringify(policy));
    await user.lorica(["policy", "trust"]);
    const hello = {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "test", version: "1" },
    };
    const requests = [
      { id: 1, method: "initialize", params: hello },
      { method: "notifications/initialized" },
      { id: 2, method: "tools/list" },
    ];
    const run = user.begin(["lorica", "mcp"]);
    for (const request of requests)
      run.child.stdin?.write(`${JSON.stringify({ jsonrpc: "2.0", ...request })}\n`);
    await run.until(/"id":2/);
    run.child.stdin?.end();
    await run.done;
    expect(readFileSync(join(report, "seen"), "utf8")).toBe("own\n");
  });
});

describe("programs", () => {
  test("those that PATH leads to run, and the tokens beside them stay out of reach", async () => {
    const user = createUser();
    const tool = (path: string, data: string) =>
      user.put(path, `#!/bin/sh\ncat "${user.put(data, `${path}\n`)}"\n`);
    const tools = ["node/bin/a", "manager/shims/b", ".cargo/bin/rustup", "venvs/d/bin/d"] as const;
    tool(tools[0], "node/lib/data");
    tool(tools[1], "manager/versions/3/data");
    tool(tools[2], ".rustup/toolchains/stable/data");
    user.link(".local/bin/d", tool(tools[3], "venvs/d/lib/data"));
    const tokens = [".cargo/credentials.toml", "node/etc/npmrc", ".local/share/keyrings/login"];
    const PATH = [
      ...["node/bin", "manager/shims", ".cargo/bin", ".local/bin", ""].map(user.at),
      user.env.PATH,
    ].join(":");
    const script = `a; b; rustup; d; cat ${tokens.map((path) => user.put(path, "token")).join(" ")}; touch ~/node/bin/x`;
    expect(await user.sh(script, { env: { PATH } })).toMatchObject({
      code: 0,
      stdout: `${tools.join("\n")}\n`,
    });
    expect(readdirSync(user.at("node/bin"))).toEqual(["a"]);
  });

  test("interpreters and downloads run without being on PATH, and what is written beside them ends with the run", async () => {
    const programs = [
      ...[".pyenv/versions/3/bin/python", ".nvm/versions/node/v22/bin/node", "miniforge3/envs/a/bin/python"],
      ...[
        ".rustup/toolchains/a/bin/rustc",
        ".sdkman/candidates/java/21/bin/java",
        ".cache/ms-playwright/chromium-1/chrome",
      ],
    ];
    const downloads = [".local/share/uv/python/3/bin/python", ".cache/puppeteer/chrome/1/chrome"];
    const user = createUser(
      Object.fromEntries([...programs, ...downloads].map((path) => [path, "#!/bin/sh\necho ran\n"])),
    );
    const before = fingerprint(
      ...[...programs, ...downloads].map((path) => user.at(path.split("/")[0] ?? "")),
    );
    const each = (paths: string[], script: string) =>
      `cd; for file in ${paths.join(" ")}; do ${script}; done`;
    const output = await user.inside(
      each([...programs, ...downloads], "$file; touch $file.new; echo 'echo changed' >> $file"),
    );
    expect(output).toBe("ran\n".repeat(8));
    expect(await user.inside(each(programs, "$file; test ! -e $file.new"))).toBe("ran\n".repeat(6));
    await user.inside(each(downloads, "test -e $file.new"));
    expect(
      fingerprint(...[...programs, ...downloads].map((path) => user.at(path.split("/")[0] ?? ""))),
    ).toEqual(before);
    expect(await user.refusals()).toEqual([]);
  });

  test("the tokens, caches and browser profiles among them stay out of reach", async () => {
    const user = createUser({
      ".nvm/versions/node/v22/etc/npmrc": "//a.example/:_authToken=hunter2\n",
      "miniforge3/.condarc": "channels: [https://a.example/t/hunter2/main]\n",
      "miniforge3/envs/a/conda-meta/state": '{"env_vars": {"A": "hunter2"}}',
      "miniforge3/pkgs/private/a": "hunter2",
      ".local/share/uv/credentials/credentials.toml": "hunter2",
      ".local/share/pipx/venvs/a/pipx_metadata.json": '{"pip_args": ["https://me:hunter2@a.example/simple"]}',
      ".sdkman/candidates/maven/3/conf/settings.xml":
        "<settings><servers><server><password>hunter2</password></server></servers></settings>",
      ".cache/ms-playwright/mcp-chrome/Cookies": "hunter2",
    });
    const found = await user.sh(
      "cd; grep -rl hunter2 .nvm miniforge3 .local .sdkman .cache; grep -r a.example miniforge3 .local",
    );
    expect(found.stdout.trim().split("\n")).toEqual([
      'miniforge3/.condarc:channels: ["https://a.example/main"]',
      '.local/share/pipx/venvs/a/pipx_metadata.json:{"pip_args": ["https://a.example/simple"]}',
    ]);
  });

  test("so do those in any installation, whichever way it comes to show", async () => {
    const url = "https://me:hunter2@a.example/";
    const files = {
      "micromamba/envs/a/conda-meta/history": `# cmd: micromamba create -c ${url}\n`,
      "micromamba/envs/a/etc/conda/activate.d/env_vars.sh": "export MY_KEY='hunter2'\n",
      "micromamba/envs/a/etc/npmrc": "_auth=hunter2\n",
      ".local/share/pnpm/global/5/node_modules/.modules.yaml": `registries:\n  default: ${url}\n`,
      ".local/share/pnpm/store/v10/private": "hunter2",
      ".local/share/mise/installs/python/3/pip.conf": `[global]\nindex-url = ${url}\n`,
      ".local/share/mise/installs/maven/3/apache-maven-3/conf/settings.xml":
        "<settings><a>hunter2</a></settings>",
      ".pyenv/versions/3/envs/a/pip.conf": `[global]\nindex-url = ${url}\n`,
      ".asdf/plugins/ours/.git/config": `[remote "origin"]\nurl = ${url}\n`,
      ".cache/selenium/se-config.toml": 'proxy = "me:hunter2@p.example:8080"\n',
      "venv/pip.conf": `[global]\nindex-url = ${url}\n`,
      "venv/bin/postactivate": "export API_TOKEN=hunter2\n",
    };
    const user = createUser({ ...files, "venv/pyvenv.cfg": "", ".npmrc": "store-dir=~/.store\n" });
    const PATH = [user.at("venv/bin"), user.at(".local/share/pnpm"), user.env.PATH].join(":");
    const script = `cd; for file in ${Object.keys(files).join(" ")}; do test -e $file || echo no $file; grep -ls hunter2 $file; done`;
    expect((await user.sh(script, { env: { PATH } })).stdout).toBe(
      "no .local/share/pnpm/store/v10/private\n",
    );
  });

  test("a link in the project's environment has none of their files replaced", async () => {
    const user = createUser({ ".pyenv/versions/3/bin/python": "\0program" });
    const env = { PATH: `${user.workspace}/venv/bin:${user.env.PATH}` };
    const python = "~/.pyenv/versions/3/bin/python";
    await user.inside(
      `mkdir -p venv/bin; cd venv; touch pyvenv.cfg; ln -s ${python} pip.conf; ln -s ${python} bin/activate`,
    );
    expect(await user.inside(`cat ${python}`, { env })).toBe("\0program");
  });

  test("no copy is made of a denied file among them", async () => {
    const user = createUser({
      ".local/share/uv/tools/a/uv-receipt.toml": "# private https://me:x@a.example",
    });
    const flags = ["--deny-path", "~/.local/share/uv/tools/a"];
    expect((await user.sh("grep -rs private /run/lorica ~/.local", { flags })).stdout).toBe("");
  });

  test("a package can be installed beside a coding agent that runs under its profile", async () => {
    const modules = "node/lib/node_modules";
    const user = createUser({
      [`${modules}/agent/cli`]: `#!/bin/sh\nmkdir ~/${modules}/other && echo made\n`,
    });
    user.link("node/bin/claude", user.at(`${modules}/agent/cli`));
    const env = { PATH: `${user.at("node/bin")}:${user.env.PATH}`, ANTHROPIC_API_KEY: "made-up-key" };
    const result = await user.run(["claude"], { env });
    expect(result.stdout, result.stderr).toBe("made\n");
    expect(readdirSync(user.at(modules))).toEqual(["agent"]);
  });

  test("of Poetry's environments, only the project's shows", async () => {
    const user = createUser({ ".cache/pypoetry/virtualenvs/other-AAAAAAAA-py3.12/pyvenv.cfg": "" });
    const name = `app-${hash("sha256", user.workspace, "base64url").slice(0, 8)}-py3.12`;
    user.put(`.cache/pypoetry/virtualenvs/${name}/pyvenv.cfg`, "");
    expect(await user.inside("cd ~/.cache/pypoetry/virtualenvs; ls */*", CACHES)).toBe(
      `${name}/pyvenv.cfg\n`,
    );
  });

  test("a package can be installed beside a global Lorica, whose own code stays read-only", async () => {
    const user = createUser();
    const modules = user.at(".nvm/versions/node/v22/lib/node_modules");
    await user.outside(
      `mkdir -p ${modules}/lorica; cd ${PROJECT}; cp -r package.json dist build ${modules}/lorica; ln -s "$PWD/node_modules" ${modules}/lorica`,
    );
    const script = `mkdir ${modules}/other && ! touch ${modules}/lorica/dist/x`;
    expect(
      (await user.exec("node", [`${modules}/lorica/dist/bin/lorica.cjs`, "run", "sh", "-c", script])).code,
    ).toBe(0);
    expect(readdirSync(modules)).toEqual(["lorica"]);
  });
});

// A file, what the user has in it, and what the run sees.
const SETTINGS: [path: string, outside: string, inside: string][] = [
  [
    ".npmrc",
    '; ours\nregistry = "https://me:hunter2@a.example/npm/"\n@team:registry=https://b.example/ # scoped\n//a.example/:_authToken=hunter2\n_auth=hunter2\nalways-auth=true\nunknown=hunter2\nignore-scripts=true\n',
    "registry=https://a.example/npm/\n@team:registry=https://b.example/\nignore-scripts=true\n",
  ],
  [
    ".yarnrc",
    '# ours\nregistry "https://me:hunter2@a.example"\n"@team:registry" "https://b.example"\n"//a.example/:_authToken" hunter2\nstrict-ssl false\n',
    '"registry" "https://a.example"\n"@team:registry" "https://b.example"\n"strict-ssl" false\n"disable-self-update-check" true\n',
  ],
  [
    ".yarnrc.yml",
    "npmRegistryServer: https://a.example\nnpmAuthToken: hunter2\nnpmScopes:\n  team:\n    npmRegistryServer: https://b.example\n    npmAlwaysAuth: true\n    npmAuthIdent: me:hunter2\n",
    'npmRegistryServer: "https://a.example"\nnpmScopes: {"team":{"npmRegistryServer":"https://b.example"}}\n',
  ],
  [
    ".bunfig.toml",
    '[install]\nregistry = { url = "https://a.example", token = "hunter2" }\n[install.scopes]\nteam = "https://me:hunter2@b.example"\n',
    '[install.registry]\nurl = "https://a.example"\n\n[install.scopes]\nteam = "https://b.example"\n',
  ],
  [
    ".config/pip/pip.conf",
    "[global]\nindex_url: https://me:hun@ter2@a.example/simple\n# more\nextra-index-url =\n  https://hunter2@b.example\n  https://c.example\nclient-cert = /hunter2.pem\n",
    "[global]\nindex-url = https://a.example/simple\nextra-index-url = https://b.example\n    https://c.example\n",
  ],
  [
    ".config/uv/uv.toml",
    '[[index]]\nurl = "https://me:hunter2@a.example/simple"\ndefault = true\n',
    '[[index]]\nurl = "https://a.example/simple"\ndefault = true\n',
  ],
  [
    ".config/pypoetry/config.toml",
    '[virtualenvs]\nin-project = true\n[pypi-token]\npypi = "hunter2"\n',
    "[virtualenvs]\nin-project = true\n",
  ],
  [
    ".condarc",
    "channels:\n  - https://a.example/t/hunter2/main\n  - conda-forge\nproxy_servers: {https: 'http://me:hunter2@p.example'}\n",
    'channels: ["https://a.example/main","conda-forge"]\n',
  ],
  [
    ".cargo/config.toml",
    '[source.crates-io]\nreplace-with = "ours"\n[registries.ours]\nindex = "sparse+https://a.example/"\ntoken = "hunter2"\n[env]\nA = "hunter2"\n',
    '[source.crates-io]\nreplace-with = "ours"\n\n[registries.ours]\nindex = "sparse+https://a.example/"\n',
  ],
  [
    ".config/go/env",
    "GOPROXY=https://a.example,https://me:hunter2@b.example|direct\nGOAUTH=hunter2\n",
    "GOPROXY=https://a.example,https://b.example|direct\n",
  ],
  [
    ".m2/settings.xml",
    '<?xml version="1.0"?>\n<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- hunter2 -->\n<servers><server><id>ours</id><password>hunter2</password></server></servers>\n<proxies><proxy><active>true</active></proxy></proxies>\n<mirrors><mirror><id>ours</id><url><![CDATA[https://me:hunter2@a.example/a&b]]></url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>\n',
    "<settings><mirrors><mirror><id>ours</id>\n<url>https://a.example/a&#38;b</url>\n<mirrorOf>*</mirrorOf></mirror></mirrors></settings>\n",
  ],
  [
    ".gradle/gradle.properties",
    "org.gradle.jvmargs = -Xmx2g \\\n  -Xss4m\nrepoUrl=https\\://me\\:hunter2@a.example/\nrepoPassword=hunter2\nrepoUser=hunter2\norg.gradle.project.a=hunter2\nsigning.key=hunter2\n",
    "org.gradle.jvmargs=-Xmx2g -Xss4m\nrepoUrl=https://a.example/\n",
  ],
];

describe("settings", () => {
  test.each<[string, (text: string) => string | Buffer]>([
    ["plain", (text) => text],
    ["with a byte order mark and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ])("carry in without their credentials: %s", async (_, encode) => {
    const user = createUser();
    for (const [path, outside] of SETTINGS) user.put(path, encode(outside));
    const output = await user.inside(
      `cd; for file in ${SETTINGS.map(([path]) => path).join(" ")}; do cat $file; echo ===; done`,
    );
    expect(output.split("===\n").slice(0, -1)).toEqual(SETTINGS.map(([, , inside]) => inside));
  });

  test("a file in UTF-16 is left out, and the run says why", async () => {
    const world = createConfinedWorld();
    world.write(
      join(world.userHome, ".npmrc"),
      Buffer.from("\ufeffregistry=https://a.example/\n", "utf16le"),
    );
    const { stdout, stderr } = await world.sh("cat ~/.npmrc");
    expect(stdout).not.toContain("a.example");
    expect(stderr).toMatch(/\.npmrc.*save it as UTF-8/);
  });

  test("a registry's variable passes without its login", async () => {
    const env = {
      PIP_INDEX_URL: "https://me:hunter2@a.example/simple",
      DATABASE_URL: "postgres://me:hunter2@b.example/",
    };
    expect(await createUser().inside('echo "$PIP_INDEX_URL,$DATABASE_URL"', { env })).toBe(
      "https://a.example/simple,\n",
    );
  });

  test("a login does not pass in a URL that lacks its scheme or its slashes", async () => {
    const user = createUser({
      ".config/go/env": "GOPROXY=me:hunter2@a.example/go,direct\n",
      ".npmrc": "registry=https:me:hunter2@a.example/\n",
    });
    const env = { GOPROXY: "https://b.example/,me:hunter2@a.example" };
    expect(await user.inside("cat ~/.config/go/env ~/.npmrc; echo $GOPROXY", { env })).toBe("\n");
  });

  test("a file that cannot be read, and a value that still looks secret, are named without being quoted", async () => {
    const user = createUser({
      ".cargo/config.toml": "\ntoken = hunter2\n",
      ".npmrc": "registry=https://a.example/?token=hunter2\n",
    });
    const result = await user.sh("cat ~/.npmrc ~/.cargo/config.toml");
    expect(result.stderr).toContain("config.toml do not apply in the sandbox: it is not valid toml (line 2)");
    expect(result.stderr).toContain(`registry in ${user.at(".npmrc")} seems to hold a secret`);
    expect(result.stdout + result.stderr).not.toContain("hunter2");
  });

  test.each(["~/.npmrc", "~/.npm*", "~/dotfiles"])(
    "nothing is taken from a file that %s denies",
    async (denied) => {
      const user = createUser({ "dotfiles/npmrc": "registry=https://a.example/\n" });
      user.link(".npmrc", "dotfiles/npmrc");
      expect(await user.inside("cat ~/.npmrc")).toBe("registry=https://a.example/\n");
      expect((await user.sh("cat ~/.npmrc", { flags: ["--deny-path", denied] })).stdout).toBe("");
    },
  );

  test("a file of certificates that they name is readable, unless it holds a private key", async () => {
    const user = createUser({
      "certs/ca.pem": CERTIFICATE,
      "certs/both.pem": `${CERTIFICATE}-----BEGIN PRIVATE KEY-----\n`,
      ".npmrc": "cafile=~/certs/ca.pem\n",
      ".config/pip/pip.conf": "[global]\ncert = ~/certs/both.pem\n",
    });
    expect((await user.sh("cat ~/certs/*")).stdout).toBe(CERTIFICATE);
  });

  test("a credential route wins over them", async () => {
    const user = createUser({
      ".npmrc":
        "registry=https://b.example/\n@routed:registry=https://a.example/npm\n@other:registry=https://c.example/\n",
      ".config/uv/uv.toml": '[[index]]\nname = "ours"\nurl = "https://a.example/simple/"\n',
    });
    const route = (kind: string, path: string) => ({ kind, url: `https://a.example/${path}`, key: "TOKEN" });
    user.write(
      "lorica.yaml",
      JSON.stringify({ credentials: { npm: route("npm", "npm"), pypi: route("pypi", "simple") } }),
    );
    await user.lorica(["policy", "trust"]);
    const env = {
      TOKEN: "hunter2hunter2",
      PIP_EXTRA_INDEX_URL: "https://me:x@a.example/simple https://c.example",
    };
    expect(
      await user.inside("cat ~/.npmrc; test -z $(cat ~/.config/uv/uv.toml); echo $PIP_EXTRA_INDEX_URL", {
        env,
      }),
    ).toBe("@other:registry=https://c.example/\nhttps://c.example\n");
  });
});

describe("advice", () => {
  const NPMRC = { ".npmrc": "registry=https://me:hunter2@packages.example.test/\n" };

  test("a refused registry is marked as one while the caches are off", async () => {
    const user = createUser(NPMRC);
    const script =
      "for host in pypi.org packages.example.test other.example.test; do ! getent hosts $host; done";
    const marked = async () => [
      ...new Set((await user.refusals()).filter((event) => event.registry).map(({ host }) => host)),
    ];
    await user.inside(script, CACHES);
    expect(await marked()).toEqual([]);
    await user.inside(script);
    expect(await marked()).toEqual(["pypi.org", "packages.example.test"]);
  });

  test("init turns the caches on, says what that exposes, and allows the user's registry", async () => {
    const user = createUser({ ...NPMRC, ".cache/uv/users": "user's" });
    user.write("package.json", "{}");
    const { stdout, stderr } = await user.lorica(["init"]);
    expect(stdout.match(/allowed: \S+/g)).toEqual(["allowed: packages.example.test:443"]);
    expect(stderr).toContain("can read every package in your caches");
    expect(await user.inside("cat ~/.cache/uv/users")).toBe("user's");
  });

  test("an unattended run names the user's registry in place of the public one", async () => {
    const user = createUser(NPMRC);
    user.write("package.json", "{}");
    const { stderr } = await user.run(["true"], { flags: ["--unattended"] });
    expect(stderr.match(/--allow-host .*/g)).toEqual([
      `--allow-host packages.example.test:443  (from ${user.at(".npmrc")})`,
    ]);
  });
});
