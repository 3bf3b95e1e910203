import { spawnSync } from "node:child_process";
import { constants } from "node:os";
import { describeErrno, LAUNCHER } from "./failures.js";

/**
 * Replaces the content of an open file, so that every sandbox keeps its mount on that file and no reader sees a
 * part of the change. native/rewrite.c explains how.
 */
export function rewriteInPlace(file: number, content: Buffer): void {
  const input = Buffer.concat([content, Buffer.of(0)]);
  const { status, error } = spawnSync(LAUNCHER, ["rewrite"], {
    input,
    stdio: ["pipe", file, "ignore"],
    env: {},
  });
  if (status === 0) return;
  if (status === constants.errno.EAGAIN) throw new Error("another program has it open");
  if (status === constants.errno.EINVAL) throw new Error("its file system has no leases");
  throw error ?? new Error(status === null ? "the launcher was killed" : describeErrno(status));
}
