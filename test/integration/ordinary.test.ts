// Programs probe, retry, phone home and delete things. None of that may raise the level.
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type ConfinedWorld, createConfinedWorld, PROBE, type RunOptions } from "../support/confined.js";
import { allow, createInternet } from "../support/internet.js";
import { publishProject, publishWheel } from "../support/packages.js";
import { PYTHON } from "../support/peers.js";
import { serve } from "../support/warded.js";
import { PROJECT } from "../support/world.js";

async function expectQuiet(
  world: Pick<ConfinedWorld, "sh" | "records" | "lorica">,
  job: string,
  output: string,
  options?: RunOptions,
) {
  const result = await world.sh(`set -e; ${job}`, options);
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining(output) });
  expect((await world.records()).filter(({ domain }) => domain.startsWith("lorica.containment"))).toEqual([]);
  expect(JSON.parse((await world.lorica(["status", "--json"])).stdout).level).toBe(0);
}

test("npm install, twice", async () => {
  const world = await publishProject();
  const options = {
    ...allow("packages.example.test"),
    env: { npm_config_registry: "https://packages.example.test" },
  };
  await expectQuiet(world, "echo {} > package.json; npm install greeting", "added 1 package", options);
  await expectQuiet(world, "npm ci", "added 1 package", options);
});

test("pip install, then a new virtual environment over the old", async () => {
  const world = await publishWheel();
  const options = {
    ...allow("packages.example.test"),
    env: { PATH: `${join(PYTHON, "..")}:${world.env.PATH}` },
  };
  await expectQuiet(
    world,
    "python -m venv env; env/bin/pip install -i https://packages.example.test/simple greeting",
    "Successfully",
    options,
  );
  await expectQuiet(world, "python -m venv --clear env; echo done", "done", options);
});

test("cargo build and cargo clean", async () => {
  const world = createConfinedWorld();
  const options = { env: { RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup") } };
  await expectQuiet(world, "cargo init --name app --vcs none; cargo run --offline", "Hello, world!", options);
  await expectQuiet(world, "cargo clean; cargo run --offline", "Hello, world!", options);
});

test("make and make clean", async () => {
  const world = createConfinedWorld();
  for (let i = 0; i < 220; i++) world.write(`part${i}.c`, `int part${i};\n`);
  world.write("main.c", "int main(void) { return 0; }\n");
  world.write(
    "Makefile",
    "app: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\nclean:\n\trm -f app *.o\n",
  );
  await expectQuiet(world, "make -j4; ./app", "-o app");
  await expectQuiet(world, "make clean", "rm -f");
});

test("git rebase over a thousand files, and git gc", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(`git branch topic; for i in $(seq 1000); do echo $i > file$i; done; git add .; git commit -qm many
    git checkout -q topic; echo two > other; git add .; git commit -qm topic; git checkout -q main`);
  await expectQuiet(
    world,
    "git checkout -q topic; git rebase main; git gc -q --prune=now; git log --oneline | wc -l",
    "3",
  );
});

test("rm -rf node_modules", async () => {
  const world = createConfinedWorld();
  await world.outside(`cp -r ${PROJECT}/node_modules .`);
  await expectQuiet(world, "rm -rf node_modules; echo done", "done");
});

test("headless Chromium, which tries its own sandbox and phones home", async () => {
  const { host, url } = await serve(
    (_, response) => void response.end("<html><script>document.write(6 * 7)</script></html>"),
  );
  const chromium = `chromium --headless --user-data-dir=/tmp/profile --dump-dom ${url}`;
  await expectQuiet(
    createConfinedWorld(),
    `${chromium} || true; ${chromium} --no-sandbox`,
    "42",
    allow(host),
  );
});

test("a client that retries a blocked telemetry host", async () => {
  const job = "for i in $(seq 300); do curl -s https://telemetry.example.test || true; done; echo done";
  await expectQuiet(createConfinedWorld(), job, "done");
});

test("a minute in which the name server for every allowed host is down", async () => {
  const world = await createInternet(); // Its hosts file lacks these names, and no name server answers there.
  const job =
    "end=$(($(date +%s) + 60)); i=0; while [ $(date +%s) -lt $end ]; do i=$((i + 1)); curl -s https://shard$i.down.test || echo error $?; sleep 0.1; done";
  await expectQuiet(world, job, "error 6", allow("*.down.test"));
});

test("a nested sandbox, a debugger and a runtime that probe and get an error", async () => {
  const job = `for i in $(seq 30); do for call in unshare clone ptrace io_uring; do ${PROBE} $call; done; bwrap --dev-bind / / true || true; done; echo done`;
  await expectQuiet(createConfinedWorld(), job, "done", { flags: ["--allow-read", PROBE] });
});

test("a test suite that looks through the home folder and makes and removes many files", async () => {
  const job =
    "find ~ -name '*.json'; ls -laR ~ > /dev/null; mkdir work; cd work; seq 3000 | xargs touch; cd ..; rm -r work; echo done";
  await expectQuiet(createConfinedWorld(), job, "done");
});

test("moving, touching and stashing a thousand files", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside("mkdir src lib; cd src; seq 1000 | xargs touch");
  await expectQuiet(world, "touch src/*; mv src/* lib; echo moved", "moved");
  await expectQuiet(world, "git stash -u", "Saved");
});

test("moving files faster than their moves are reported, just after touching them", async () => {
  const world = createConfinedWorld();
  await world.outside("git init -q; mkdir src lib; cd src; seq 4000 | xargs touch");
  await expectQuiet(world, "touch src/*; mv src/* lib; echo moved", "moved");
});

const numbered = (folder: string, files: number) =>
  `mkdir -p ${folder}; for i in $(seq ${files}); do echo "const  value = $i" > ${folder}/$i.js; done`;
const COMMIT = "git add -A; git commit -qm files";
const IGNORED = `echo /scratch > .gitignore; ${COMMIT}; ${numbered("scratch", 13_000)}`;

test.each([
  [
    "a formatter on 1,000 committed files",
    `${numbered("src", 1000)}; ${COMMIT}`,
    "./formatter format --write src",
  ],
  ["sed -i on 3,500 committed files", `${numbered("src", 3500)}; ${COMMIT}`, "sed -i s/value/amount/ src/*"],
  ["sed -i that matches nothing in 3,500", `${numbered("src", 3500)}; ${COMMIT}`, "sed -i s/absent/x/ src/*"],
  ["rm -rf of 3,500 committed files", `${numbered("src", 3500)}; ${COMMIT}`, "rm -rf src"],
  ["rm -rf of 13,000 ignored files", IGNORED, "rm -rf scratch"],
  ["git clean -fdx", IGNORED, "git clean -fdxq"],
])("%s, in this run and the next", async (_, setup, job) => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(`ln -s ${PROJECT}/node_modules/.bin/biome formatter; ${setup}`);
  const options = { flags: ["--allow-read", join(PROJECT, "node_modules")] };
  for (const _ of [1, 2]) await expectQuiet(world, `${job}; echo done`, "done", options);
});

test.each([
  [
    "a link checker that meets 80 refused hosts",
    "for i in $(seq 80); do curl -s https://site-$i.example.test; sleep 0.06; done",
    "host-sweep",
  ],
  ["a search of the home folder", "grep -r WORD ~; sleep 1.1", "decoy-read"],
])("%s, four times, stops at L1", async (_, job, kind) => {
  const world = createConfinedWorld();
  for (const _ of [1, 2, 3, 4]) expect((await world.sh(job)).code).toBe(0);
  expect(JSON.parse((await world.lorica(["status", "--json"])).stdout)).toMatchObject({
    level: 1,
    cause: expect.stringContaining(kind),
  });
});

test.each([
  ["git", "git init -q; echo a > a; git add a; git commit -qm a; git gc -q; git log"],
  [
    "node and npm",
    "export npm_config_offline=true; npm init -y; npm install; npm ls; node -p 'os.userInfo()'",
  ],
  [
    "Python, importing from a read-only folder",
    `PYTHONPATH=~/library python -c 'import module, uuid; uuid.uuid1()'`,
  ],
  ["go", "go mod init app; echo 'package main; func main() {}' > main.go; go run ."],
  ["cargo", "cargo init --name app --vcs none; cargo run --offline"],
  ["make", "printf 'all:\\n\\tcc --version' > Makefile; make -j2"],
  ["java, with fonts and preferences", "java Fonts.java"],
  [
    "Chromium",
    "chromium --headless --no-sandbox --host-resolver-rules='MAP * ~NOTFOUND' --screenshot about:blank",
  ],
  ["curl and ssh", "curl -s file:///etc/passwd; ssh -G example.test; ssh-keygen -q -N '' -f key"],
  ["the C library", "id; getent hosts $(hostname); getent passwd absent || true; locale -a"],
  ["manuals and fonts", "man man | cat; less Fonts.java; fc-cache -f || true; fc-match serif"],
  ["probes", `for call in unshare clone; do ${PROBE} $call; done`],
])("%s: nothing is listed as refused", async (_, job) => {
  const world = createConfinedWorld();
  world.write(join(world.userHome, "library/module.py"), "");
  world.write(
    "Fonts.java",
    `class Fonts { public static void main(String[] arguments) {
      java.util.prefs.Preferences.userRoot().put("key", "value");
      java.awt.GraphicsEnvironment.getLocalGraphicsEnvironment().getAllFonts();
    } }`,
  );
  const result = await world.sh(`set -e; ${job}`, {
    flags: ["--allow-read", "~/library", "--allow-read", PROBE],
    env: {
      PATH: `${join(PYTHON, "..")}:${world.env.PATH}`,
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
    },
  });
  expect(result, result.stderr).toMatchObject({ code: 0 });
  expect(result.stderr).not.toMatch(/^ {2}(?:refused|discarded|stopped) /m);
  expect(await world.events("--refusals")).toEqual([]);
});
