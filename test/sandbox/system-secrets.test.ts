import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../support/confined.js";
import { CLI } from "../support/world.js";

/** Runs Lorica in namespaces in which `/opt` and `/usr/local/etc` are the test's own, so the machine's stay untouched. */
async function readWithSystem(setup: string, script: string, flags = "", user = "--map-root-user") {
  const world = createConfinedWorld();
  const job = world.write(join(world.workspace, "job.sh"), script);
  const outer = `mount -t tmpfs -o mode=755 none /opt; mount -t tmpfs -o mode=755 none /usr/local/etc; umask 022
    ${setup}; exec unshare --user ${user} ${process.execPath} ${CLI} run ${flags} -- sh ${job}`;
  return world.exec("unshare", ["--map-root-user", "--mount", "sh", "-ec", outer]);
}

const SHOP = `mkdir -p /opt/shop/lib/deep /opt/shop/keys
  for file in /opt/shop/public /opt/shop/db.conf /opt/shop/lib/deep/token /opt/shop/keys/a /usr/local/etc/app.conf; do echo $file > $file; done
  chmod 600 /opt/shop/db.conf /usr/local/etc/app.conf; chmod 640 /opt/shop/lib/deep/token; chmod 700 /opt/shop/keys`;
const READ_ALL = "find /opt /usr/local/etc -type f -exec cat {} + | sort";

test.each(["--map-user=1000 --map-group=1000", "--map-root-user"])(
  "what other users may not read in a system folder is not readable (%s)",
  async (user) => {
    const { stdout, stderr } = await readWithSystem(SHOP, READ_ALL, "", user);
    expect(stdout, stderr).toBe("/opt/shop/public\n");
  },
);

test("one that its service replaces during the run is hidden again, and the run goes on", async () => {
  const renew =
    "until test -e started; do sleep 0.05; done; (umask 077; echo new > /opt/new); mv /opt/new /opt/shop/db.conf; touch renewed";
  const script = `touch started; until test -e renewed; do sleep 0.05; done
    while test -r /opt/shop/db.conf && ! test -c /opt/shop/db.conf; do sleep 0.05; done; cat /opt/shop/db.conf /opt/shop/public`;
  const { stdout, stderr } = await readWithSystem(`${SHOP}; (${renew}) & true`, script);
  expect(stdout, stderr).toBe("/opt/shop/public\n");
});

test("such a file shows if it is allowed by name, and its private neighbours do not", async () => {
  const flags = "--allow-read /opt/shop/db.conf --allow-read /opt/shop/keys/a";
  const { stdout, stderr } = await readWithSystem(`${SHOP}; echo b > /opt/shop/keys/b`, READ_ALL, flags);
  expect(stdout, stderr).toBe("/opt/shop/db.conf\n/opt/shop/keys/a\n/opt/shop/public\n");
});

test("a workspace and a toolchain that are private folders under /opt still work", async () => {
  const setup = `umask 077; mkdir -p /opt/work /opt/tool/bin; echo own > /opt/work/file; echo key > /opt/tool/key
    printf '#!/bin/sh\\necho tool' > /opt/tool/bin/tool; chmod 700 /opt/tool/bin/tool; PATH=/opt/tool/bin:$PATH`;
  const flags = "--allow-write /opt/work";
  const { stdout, stderr } = await readWithSystem(setup, "tool; cat /opt/work/file /opt/tool/key", flags);
  expect(stdout, stderr).toBe("tool\nown\n");
});
