// Runs each job three times from the same starting state: bare, confined, and confined in a draft that is then
// applied. It compares what is left.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { join, relative, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { GIT, GIT_PORT, gitServer } from "./git-server.js";
import { type Difference, type Job, sh } from "./job.js";
import {
  APP,
  bash,
  boot,
  createDisk,
  execute,
  HOME,
  type Machine,
  temporaryFolder,
  WORK,
} from "./machine.js";
import { REGISTRY_PORT, registry } from "./registry.js";
import { differences, readState, type State, withoutRefStorage } from "./state.js";

/** A way to confine jobs. */
export interface Mode {
  /** Added to every `lorica run`. */
  flags?: string[];
  /** A command that is given the job's command as its arguments. */
  wrapper?: string[];
  /** Works on a draft, and then applies all of it. */
  isDraft?: boolean;
}

const GITCONFIG = "[user]\n\tname = Dev\n\temail = dev@example.test\n[init]\n\tdefaultBranch = main\n";
const SETUP_FUNCTIONS = sh`
  commit() { git add -A; git commit -qm "$1"; }
  publish() { git remote add origin ${GIT}/$(basename "$PWD").git; git push -qu origin --all; }`;
/** A copy of a repository has new inode numbers, which its index must learn. */
const REFRESH_INDEXES = sh`find ${WORK} -name .git -prune -execdir git update-index -q --refresh \;`;

/** Boots a machine that has the git server, the registry and any other `servers` on its loopback. */
export async function startMachine(disk: string, others: Record<number, Server> = {}): Promise<Machine> {
  const servers: Record<number, Server> = {
    [GIT_PORT]: createServer(gitServer(join(disk, "remote"))),
    [REGISTRY_PORT]: createServer(registry),
    ...others,
  };
  function close(): void {
    for (const server of Object.values(servers)) server.close().closeAllConnections();
  }
  onTestFinished(close);
  for (const [port, server] of Object.entries(servers))
    await once(server.listen(join(disk, `port${port}`)), "listening");
  const machine = await boot(disk, Object.keys(servers).map(Number));
  return { ...machine, stop: () => machine.stop().then(close) };
}

/** Makes the disk on which the user has installed the job's tools and done its setup. */
export async function prepare(job: Omit<Job, "name" | "script">): Promise<string> {
  const disk = join(temporaryFolder(), "disk");
  const tools = job.tools ?? [];
  const files = [{ "~/.gitconfig": GITCONFIG }, ...tools.map((tool) => tool.files ?? {}), job.files ?? {}]
    .flatMap((some) => Object.entries(some))
    .map(([path, text]) => [resolve(APP, path.replace(/^~/, HOME)), text]);
  await createDisk(disk, Object.fromEntries(files));

  const machine = await startMachine(disk);
  for (const { install = "", profile = "" } of tools)
    await machine.succeed(
      `mkdir -p ~/.local/bin\n${install}\ncat >> ~/.profile <<'END'\n${profile}\nEND`,
      HOME,
    );
  const first = job.repository === false ? "" : "git init -q; git add -A; git commit -qm first --allow-empty";
  await machine.succeed([SETUP_FUNCTIONS, first, job.setup ?? ""].join("\n"));
  await machine.stop();
  return disk;
}

/** Checks that there was one run, that it stayed at L0, and that it lists nothing but what `difference` names. */
export async function expectQuietRun(
  machine: Machine,
  cwd: string,
  difference: Difference = {},
): Promise<void> {
  const entries = (await machine.succeed("lorica log --json", cwd))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).context.environment.lorica);
  const refusals = entries.flatMap(({ kind, tool, events = [] }) => [
    ...(kind === "refusal" ? [`call ${tool}`] : []),
    ...(events as Record<string, string>[])
      .filter(({ refused }) => refused)
      .map(({ op, path, host, name, refused }) => `${op} ${path ?? host ?? name} (${refused})`),
  ]);
  expect
    .soft({
      levelsAtExit: entries.filter(({ kind }) => kind === "close").map(({ level }) => level),
      level: JSON.parse(await machine.succeed("lorica status --json", cwd)).level,
      findings: entries.flatMap(({ finding }) => finding ?? []),
      refusals: [...new Set(refusals)],
      quarantined: entries
        .flatMap((entry) => entry.quarantined ?? [])
        .map(({ path }) => relative(APP, resolve(cwd, path))),
    })
    .toEqual({
      levelsAtExit: [0],
      level: 0,
      findings: [],
      refusals: difference.refusals ?? [],
      quarantined: difference.quarantined ?? [],
    });
}

/** Every file in the home folder with its size and time, except for the work folder and Lorica's own state. */
async function homeListing(machine: Machine): Promise<State> {
  const find = sh`find ~ \( -path ${WORK} -o -path ~/.local/share/lorica \) -prune -o -type f -printf '%p\t%s %T@\n'`;
  return Object.fromEntries((await machine.succeed(find)).split("\n").map((line) => line.split("\t")));
}

/** Everything in the work folder, with its mode and the time of its last change. */
async function workListing(machine: Machine): Promise<State> {
  const listing = await machine.succeed(sh`find ${WORK} -printf '%p\t%m %C@\n'`);
  return Object.fromEntries(listing.split("\n").map((line) => line.split("\t")));
}

/** Applies a draft as a user would who wants all of it: with the ignored files, and naming each one that is held. */
async function applyEverything(machine: Machine, cwd: string): Promise<void> {
  const plan = JSON.parse(await machine.succeed("lorica apply --ignored --dry-run --json", cwd));
  const held = plan.protected.map(({ path }: { path: string }) => path);
  const { code, stdout, stderr } = await machine.run(
    ["lorica", "apply", "--ignored", "--", ".", ...held],
    cwd,
  );
  expect(code, stdout + stderr).toBe(0);
}

/** Does the job on `disk`, under `lorica run` if there is a `mode`. Returns the state after each of its steps. */
async function perform(job: Job, disk: string, mode?: Mode): Promise<State[]> {
  const machine = await startMachine(disk);
  const cwd = resolve(APP, job.cwd ?? "");
  await machine.succeed(REFRESH_INDEXES);
  const home = mode && (await homeListing(machine));
  const project = mode?.isDraft && (await workListing(machine));
  const prefix = mode
    ? [
        "lorica",
        "run",
        ...(mode.isDraft ? ["--draft"] : []),
        ...(mode.flags ?? []),
        ...(job.flags ?? []),
        "--",
        ...(mode.wrapper ?? []),
      ]
    : [];
  const { code, stdout, stderr } = await machine.run([...prefix, ...bash(job.script)], cwd);
  expect(code, `${mode ? "Confined" : "Bare"}:\n${stdout}${stderr}`).toBe(job.code ?? 0);
  if (home) {
    expect.soft(differences(await homeListing(machine), home), "changes to the home folder").toEqual({});
    if (!job.difference?.refusals) expect.soft(stderr).not.toMatch(/^ {2}refused /m);
    await expectQuietRun(machine, cwd, { ...job.difference, ...(project && { quarantined: [] }) });
  }
  if (project) {
    expect.soft(differences(await workListing(machine), project), "changes before the apply").toEqual({});
    if (!stderr.includes("so it was not kept")) await applyEverything(machine, cwd);
  }
  const states = [await readState(disk, machine, job.exclusions)];
  if (project && job.afterApply) await machine.succeed(job.afterApply, cwd);
  else if (job.afterwards) {
    await machine.succeed(job.afterwards, cwd);
    states.push(await readState(disk, machine, job.exclusions));
  }
  await machine.stop();
  return states;
}

/**
 * Defines a test for each job.
 * With DIFFERENTIAL=bare both runs are bare, which shows whether a new job gives the same result twice.
 */
export function testJobs(jobs: Job[], mode: Mode = {}): void {
  const isControl = process.env.DIFFERENTIAL === "bare";
  for (const job of jobs)
    test(isControl ? `${job.name} (bare twice)` : job.name, async () => {
      const disk = await prepare(job);
      for (const copy of ["bare", "draft"])
        await execute("cp", ["-a", "--reflink=auto", disk, `${disk}-${copy}`]);
      const bare = await perform(job, `${disk}-bare`);
      const confined = await perform(job, disk, isControl ? undefined : mode);
      const drafted = isControl ? bare : await perform(job, `${disk}-draft`, { ...mode, isDraft: true });
      for (const [step, expected] of bare.entries()) {
        // Nothing needs setting aside in a draft, so `difference` does not apply to it.
        const [applied, direct] = [drafted[step] ?? (job.afterApply ? expected : {}), expected].map(
          withoutRefStorage,
        ) as [State, State];
        expect
          .soft(differences(applied, direct), "after a draft is applied")
          .toStrictEqual((!isControl && job.draftDifference) || differences(direct, applied));
        const actual = confined[step] ?? {};
        const difference = isControl ? undefined : job.difference;
        // Without a known difference the two sides are equal only if both are empty, and a failure shows both values.
        expect(differences(actual, expected)).toStrictEqual(
          difference?.state ?? differences(expected, actual),
        );
      }
    });
}
