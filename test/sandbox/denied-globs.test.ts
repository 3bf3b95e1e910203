import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodePath, encodePath } from "../../src/base/paths.js";
import { type ConfinedWorld, createConfinedWorld, type RunOptions } from "../support/confined.js";

const denying = (...globs: string[]): RunOptions => ({
  flags: globs.flatMap((glob) => ["--deny-path", glob]),
});

/** Writes files that each hold their own name. */
function plant(world: ConfinedWorld, ...paths: string[]): void {
  for (const path of paths) world.write(path, `${path}\n`);
}

/** The content of every file below the current folder that the command can read, sorted. */
async function readable(world: ConfinedWorld, options: RunOptions): Promise<string[]> {
  const result = await world.sh("chmod -R u+rwX .; find . -type f -exec cat {} +; exit 0", options);
  expect(result.code, result.stderr).toBe(0);
  return result.stdout.split("\n").filter(Boolean).sort();
}

describe("a denied glob", () => {
  test.each([
    ["**/.envrc", [".envrc", "a/.envrc", ".hidden/b/.envrc"], ["a/envrc", "a/.envrc.example"]],
    ["*.pem", ["a.pem", ".b.pem", "folder.pem/inner"], ["sub/a.pem", "a.pem.txt"]],
    ["secrets/*.{key,pem}", ["secrets/a.key", "secrets/b.pem"], ["secrets/c.txt", "a.key"]],
    ["{a/b,c}/key-[0-9]?", ["a/b/key-1x", "c/key-22"], ["c/key-x1", "a/key-11"]],
    ["**/private/**", ["private/a", "x/private/y/z"], ["x/public"]],
    ["app/[id]/secret", ["app/[id]/secret"], ["app/[id]/page"]],
    ["app/(auth)/[id]/*.key", ["app/(auth)/[id]/a.key"], ["app/auth/[id]/a.key"]],
    ["{a,b}.txt", ["{a,b}.txt", "a.txt"], ["c.txt"]],
  ])("%s hides each match, and nothing else", async (glob, hidden, shown) => {
    const world = createConfinedWorld();
    plant(world, ...hidden, ...shown);
    expect(await readable(world, denying(glob))).toEqual(shown.sort());
  });

  test("in a constitution reaches allowed folders, also through a dotfile link", async () => {
    const world = createConfinedWorld();
    for (const path of ["user/.config/a/token", "user/.config/a/settings", "dotfiles/b/token"])
      world.write(join(world.root, path), `${path}\n`);
    await world.outside(`ln -s ${world.root}/dotfiles/b ~/.config/b`);
    world.write("lorica.yaml", 'files:\n  read: [~/.config/a, ~/.config/b]\n  deny: ["~/.config/*/token"]\n');
    expect(await world.lorica(["policy", "trust"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`${world.userHome}/.config/*/token`),
    });
    expect((await world.sh("cat ~/.config/[ab]/*")).stdout).toBe("user/.config/a/settings\n");
  });

  test("takes the folder that it starts from literally", async () => {
    const world = createConfinedWorld();
    plant(world, "{a,b}[c]*/x.pem", "{a,b}[c]*/.env", "{a,b}[c]*/shown", "ac/x.pem", "ac/.env");
    const { stdout } = await world.sh("cat x.pem .env shown ../ac/x.pem ../ac/.env", {
      cwd: join(world.workspace, "{a,b}[c]*"),
      flags: ["--allow-read", "../ac", "--deny-path", "*.pem", "--deny-path", ".env"],
    });
    expect(stdout).toBe("{a,b}[c]*/shown\nac/x.pem\nac/.env\n");
  });

  test("hides what a matching link leads to, and `**` follows no link", async () => {
    const world = createConfinedWorld();
    plant(world, "shared/values", "shared/other");
    await world.outside("mkdir app; ln -s ../shared/values app/.envrc; ln -s .. app/up; ln -s / root");
    expect(await readable(world, denying("**/.envrc"))).toEqual(["shared/other"]);
  });

  test("is not turned against later runs by the links that a run leaves", async () => {
    const world = createConfinedWorld();
    await world.repository();
    plant(world, "real.pem");
    const targets = ["/", "/usr", "/bin/sh", "/dev/null", "/proc/self", "/tmp", ".", "..", ".git", "nowhere"];
    const links = targets.map((target, index) => `ln -s ${target} ${index}.pem`).join("; ");
    const options = denying("*.pem", "keys/*");
    await world.sh(`${links}; ln -s loop.pem loop.pem; ln -s '*.pem' '*.pem'; ln -s /usr keys`, options);
    const script = "cat real.pem; cat tracked.txt; git log --format=%s; echo made > nowhere; cat nowhere";
    expect(await world.sh(script, options)).toMatchObject({
      code: 0,
      stdout: "one\nfirst\nmade\n",
      stderr: expect.stringContaining("1.pem is denied, but it leads to /usr, which the sandbox needs"),
    });
  });

  test("still holds after a run has tried to move, unlink and lock what leads to a match", async () => {
    const world = createConfinedWorld();
    plant(world, "secrets/a/b.key", "locked/inner/c.key", "blind/d.key", "kept/literal", "target", "shown");
    await world.outside("ln -s ../../target secrets/a/link.key");
    const options = denying("secrets/*/*.key", "{locked,blind}/**/*.key", "kept/literal");
    await world.sh(
      "mv secrets s; mv secrets/a a; rm secrets/a/link.key; touch 'secrets/*.key'; chmod 0 locked kept; chmod 100 blind",
      options,
    );
    expect(await readable(world, options)).toEqual(["shown"]);
  });

  test.each([
    ["a matching link", "*.env", "ln -s real/secret z.env", "mkdir x; ln -s x/../real a.env"],
    ["a link to its folder", "l*/secret", "ln -s real lz", "mkdir x; ln -s x/../real la"],
    ["a link into a locked folder", "*.env", "ln -s real/secret z.env", "chmod 0 real"],
  ])("cannot be dodged by freeing %s in one run and removing it in the next", async (_, glob, mine, its) => {
    const world = createConfinedWorld();
    plant(world, "real/secret", "shown");
    await world.outside(mine);
    const options = denying(glob);
    expect((await world.sh(its, options)).code).toBe(0);
    await world.sh("rm z.env lz; rmdir x; ln -s /usr/lib x", options);
    expect(await readable(world, options)).toEqual(["shown"]);
  });

  test("hides a match in .git even if a link of the agent's leads there first", async () => {
    const world = createConfinedWorld();
    await world.repository();
    plant(world, ".git/token");
    await world.sh("ln -s .git .a", denying("*/token"));
    expect(await world.sh("cat .git/token .a/token", denying("*/token"))).toMatchObject({
      code: 1,
      stdout: "",
    });
  });

  test("finds matches whose names are not UTF-8, or hold a line break", async () => {
    const world = createConfinedWorld();
    plant(world, "a\nb.pem", "é/ü.pem", "shown");
    await world.outside(
      'odd=$(printf "\\377\\303"); mkdir "$odd"; for f in "$odd.pem" "$odd/a.pem" "$odd/b"; do echo secret > "$f"; done; ln -s "$odd/b" link.pem',
    );
    const { flags = [] } = denying("**/*.pem");
    expect(await readable(world, { flags: [...flags, "--snapshot"] })).toEqual(["shown"]);
    expect((await world.exec("grep", ["-rlx", "secret", world.home])).stdout).toBe("");
  });

  test("is refused if it matches the workspace", async () => {
    expect(await createConfinedWorld().run(["true"], denying("../*"))).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("the current folder is in"),
    });
  });

  test("hides up to 1,000 matches, and the run is refused past that", async () => {
    const world = createConfinedWorld();
    for (let index = 0; index < 1000; index++) world.write(`${index % 50}/${index}.pem`, "secret\n");
    expect(await readable(world, denying("**/*.pem"))).toEqual([]);
    plant(world, "one-more.pem");
    expect(await world.run(["true"], denying("**/*.pem"))).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("more than 1000 matches"),
    });
  });

  test("is doubted if it matches nothing", async () => {
    const world = createConfinedWorld();
    plant(world, "a/.envrc");
    const { code, stderr } = await world.run(["true"], denying("**/.envrc", "**/.evnrc"));
    expect(code).toBe(0);
    expect(stderr.match(/.* is denied, but .*/g)).toEqual([
      `lorica: ${world.workspace}/**/.evnrc is denied, but matches nothing; check its spelling`,
    ]);
  });

  test.each([
    ["in a folder that was there", "**/*.pem", "echo secret > old/a.pem", "old/a.pem"],
    ["in new folders", "**/*.pem", "mkdir -p a/b; sleep 0.1; echo secret > a/b/c.pem", "a/b/c.pem"],
    [
      "in a renamed folder",
      "**/.envrc",
      "mv old new; sleep 0.1; echo secret > new/sub/.envrc",
      "new/sub/.envrc",
    ],
    ["by moving its folder in", "keys/*", "mkdir ../keys; echo secret > ../keys/a; mv ../keys .", "keys/a"],
  ])("ends the run if a match is created from outside %s", async (_, glob, script, path) => {
    const world = createConfinedWorld();
    plant(world, "old/sub/file");
    const run = world.begin(["sh", "-c", `echo ready; sleep 20; cat ${path}`], denying(glob));
    await run.until("ready");
    await world.outside(`echo harmless > old/other; ${script}`);
    expect(await run.done).toMatchObject({
      code: 125,
      stdout: "ready\n",
      stderr: expect.stringContaining(`${path} is denied, but was created from outside`),
    });
  });

  test("leaves the command the matching files that it creates itself", async () => {
    const world = createConfinedWorld();
    mkdirSync(join(world.workspace, "old"));
    const script =
      "mkdir -p new/deep t; echo 1 > old/a.pem; echo 2 > new/deep/b.pem; echo 3 > t/c.pem; mv t moved; ln -s old/a.pem link.pem; mkdir d.pem; touch $(printf '\\377').pem; sleep 1; cat old/a.pem new/deep/b.pem moved/c.pem";
    expect(await world.sh(script, denying("**/*.pem"))).toMatchObject({ code: 0, stdout: "1\n2\n3\n" });
    expect(readFileSync(join(world.workspace, "old/a.pem"), "utf8")).toBe("1\n");
  });
});

test("any bytes survive being decoded as a path and encoded again", () => {
  const pieces = fc.oneof(
    fc.uint8Array({ maxLength: 4 }),
    fc.string({ unit: "binary" }).map((text) => Buffer.from(text)),
  );
  fc.assert(
    fc.property(fc.array(pieces), (parts) => {
      const bytes = Buffer.concat(parts);
      expect(encodePath(decodePath(bytes))).toEqual(bytes);
    }),
    { seed: 1 },
  );
});
