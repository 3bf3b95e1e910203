// Real files and real inotify. Only the polls are faked, so a report without `advance` came from an event.
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { watchFolder } from "../../src/base/watch-folder.js";
import { Tripwire } from "../../src/sandbox/tripwire.js";

vi.mock("node:fs", async (original) => {
  const real = await original<typeof fs>();
  return { ...real, watch: vi.fn(real.watch), statfsSync: vi.fn(real.statfsSync) };
});
const real = await vi.importActual<typeof fs>("node:fs");

let root: string;
let secret: string;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "lorica-tripwire-")));
  secret = write(join(root, "a/b/.env"));
});

afterEach(() => {
  vi.useRealTimers();
  vi.mocked(fs.watch).mockImplementation(real.watch);
  vi.mocked(fs.statfsSync).mockImplementation(real.statfsSync);
  fs.rmSync(root, { recursive: true });
});

function write(path: string): string {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, "secret");
  return path;
}

function replace(path: string): void {
  fs.renameSync(write(`${path}.new`), path);
}

function arm(path = secret, beforeWatching = (): void => {}): { exposed: Set<string>; tripwire: Tripwire } {
  const tripwire = new Tripwire([path], []);
  const exposed = new Set<string>();
  onTestFinished(() => tripwire.release());
  beforeWatching();
  tripwire.watch("/unused", (found) => exposed.add(found));
  return { exposed, tripwire };
}

const deliverEvents = (): Promise<void> => sleep(50);

test("a replacement is reported without a poll, and other changes are not", async () => {
  const { exposed } = arm();
  fs.appendFileSync(secret, "more");
  replace(join(root, "a/b/other"));
  await deliverEvents();
  expect([...exposed]).toEqual([]);
  replace(secret);
  await deliverEvents();
  expect([...exposed]).toEqual([secret]);
});

test("a file that is deleted and created again cannot pass for the old one", async () => {
  for (let round = 0; round < 10; round++) {
    const { exposed, tripwire } = arm();
    fs.rmSync(secret);
    write(secret);
    await deliverEvents();
    expect([...exposed]).toEqual([secret]);
    tripwire.release();
  }
});

test("a replacement before the watch is set is reported at once", () => {
  expect([...arm(secret, () => replace(secret)).exposed]).toEqual([secret]);
});

test("the watches follow the names when a folder above the file is replaced", async () => {
  const { exposed } = arm();
  fs.renameSync(join(root, "a"), join(root, "old"));
  for (const folder of ["a", "a/b"]) {
    await deliverEvents();
    fs.mkdirSync(join(root, folder));
  }
  await deliverEvents();
  expect([...exposed]).toEqual([]);
  write(secret);
  await deliverEvents();
  expect([...exposed]).toEqual([secret]);
});

test("a denied path is reported when it is created, with its folders", async () => {
  const missing = join(root, "c/d/key");
  const { exposed } = arm(missing);
  write(missing);
  await deliverEvents();
  expect([...exposed]).toEqual([missing]);
});

test("while nothing happens, only the slow poll runs", () => {
  const { exposed } = arm();
  replace(secret); // The test never yields, so no event is delivered.
  vi.advanceTimersByTime(999);
  expect([...exposed]).toEqual([]);
  vi.advanceTimersByTime(1);
  expect([...exposed]).toEqual([secret]);
});

test.each<[string, () => void]>([
  [
    "inotify's limit is reached",
    () =>
      vi.mocked(fs.watch).mockImplementation(() => {
        throw Object.assign(new Error("no space"), { code: "ENOSPC" });
      }),
  ],
  ["the file system is NFS", () => vi.mocked(fs.statfsSync).mockReturnValue({ type: 0x6969 } as fs.StatsFs)],
  [
    "a link has taken a folder's place",
    () => {
      fs.renameSync(join(root, "a"), join(root, "moved"));
      fs.symlinkSync("moved", join(root, "a"));
    },
  ],
])("the fast poll stays on if %s", (_, arrange) => {
  const { exposed } = arm(secret, arrange);
  vi.advanceTimersByTime(3000);
  replace(secret);
  vi.advanceTimersByTime(50);
  expect([...exposed]).toEqual([secret]);
});

test.each(["a/b", "elsewhere"])("overflowing the queue from %s does not hide a replacement", async (name) => {
  const files = ["x", "y"].map((file) => write(join(root, name, file)));
  const other = watchFolder(join(root, name), () => {});
  onTestFinished(() => other.close());
  const { exposed } = arm();
  // The kernel merges equal events that follow each other, so two files take turns.
  const queued = Number(fs.readFileSync("/proc/sys/fs/inotify/max_queued_events", "utf8"));
  for (let count = 0; count <= queued; count += 2) for (const file of files) fs.appendFileSync(file, ".");
  replace(secret);
  await deliverEvents();
  expect([...exposed]).toEqual([]); // The event was lost.
  vi.advanceTimersByTime(50);
  expect([...exposed]).toEqual([secret]);
});

test("a busy folder is watched again after the next slow poll", async () => {
  const { exposed } = arm();
  for (let count = 0; count < 1000; count++) write(join(root, `a/b/${count}`));
  await deliverEvents();
  vi.advanceTimersByTime(1000);
  replace(secret);
  await deliverEvents();
  expect([...exposed]).toEqual([secret]);
});

test("release leaves no watch, timer or descriptor", async () => {
  const { exposed, tripwire } = arm();
  vi.advanceTimersByTime(2000);
  tripwire.release();
  const descriptors = fs.readdirSync("/proc/self/fd").filter((fd) => fs.existsSync(`/proc/self/fd/${fd}`));
  expect(descriptors.map((fd) => fs.readlinkSync(`/proc/self/fd/${fd}`))).not.toContain(secret);
  expect(descriptors.map((fd) => fs.readFileSync(`/proc/self/fdinfo/${fd}`)).join()).not.toContain(
    "inotify wd",
  );
  expect(vi.getTimerCount()).toBe(0);
  replace(secret);
  await deliverEvents();
  expect([...exposed]).toEqual([]);
});
