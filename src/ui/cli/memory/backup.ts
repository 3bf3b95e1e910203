// `lorica memory backup`, `replicate`, `sync` and `restore`.

import { count, formatThousands } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { requireHttpUrl } from "../../../ledger/anchors/http.js";
import { parseBucketUrl } from "../../../memory/backup/bucket-url.js";
import { type ReplicaSettings, stopBackup } from "../../../memory/backup/outbox.js";
import { syncNow } from "../../../memory/owner-actions.js";
import { parseSize } from "../../../policy/constitution/values.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { readNewPassphrase, readPassphrase } from "../terminal/input.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { type MemoryFlags, ownerActions, withAnyKeylessVault, withKeylessVault, withVault } from "./open.js";
import { describeQueue } from "./phrases.js";

const PASSPHRASE_VARIABLE = "LORICA_BACKUP_PASSPHRASE";

interface StoreFlags extends MemoryFlags {
  readonly ipfs?: string[];
  readonly s3?: string;
  readonly endpoint?: string;
}

export async function backup(
  path: string | undefined,
  flags: MemoryFlags & { readonly off?: boolean },
): Promise<void> {
  if (Boolean(flags.off) === (path !== undefined))
    throw new LoricaError("USAGE", "name the backup's file, or give --off");
  if (path === undefined) {
    await withKeylessVault(flags, ({ store }) => stopBackup(store));
    return print(
      "The key backup is no longer updated. Until you delete it, it can still decrypt memories that you forget later.",
    );
  }
  warnIfUnknownAgent(flags.agent);
  const passphrase = await readNewPassphrase(PASSPHRASE_VARIABLE, "Passphrase for the backup");
  const abandoned = await withVault(flags, ({ records }) =>
    withProgress(true, () => ownerActions.startBackup(records, path, passphrase), "writing the backup"),
  );
  print(`Wrote ${path}. Every add and forget keeps it current.`);
  if (abandoned)
    printNote(
      `lorica: ${abandoned} is no longer updated, and could decrypt memories that you forget later; delete it`,
    );
  printNote(
    "It holds keys, not blocks. Keep it off IPFS and versioned storage: an older copy can still decrypt memories that you forget later.",
  );
}

export async function replicate(
  flags: StoreFlags & { readonly keep?: string; readonly off?: boolean },
): Promise<void> {
  const replicas = parseReplicaFlags(flags);
  if (Boolean(flags.off) === (replicas.length > 0 || flags.keep !== undefined))
    throw new LoricaError("USAGE", "give --ipfs, --s3 or --keep, or else --off");
  if (flags.off) {
    const { dropReplicas } = await import("../../../memory/backup/replication.js");
    await withKeylessVault(flags, ({ store }) => dropReplicas(store));
    return print(
      "All blocks are stored locally again, and replication is off. The replicas keep the blocks that they already have.",
    );
  }
  const localBytesMax = flags.keep === undefined ? undefined : parseSize(flags.keep);
  await withAnyKeylessVault(flags, (keyless) => ownerActions.addReplicas(keyless, replicas, localBytesMax));
  await sync(flags);
}

export async function sync(flags: MemoryFlags): Promise<void> {
  const queues = await withKeylessVault(flags, (keyless) =>
    withProgress(true, (onProgress) => syncNow(keyless, (sent) => onProgress(sent, undefined))),
  );
  process.exitCode = queues.some(({ error }) => error) ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson(queues);
  else if (queues.length > 0) print(...queues.map(describeQueue));
  else
    printNote(
      "There is no replica or backup. `lorica memory replicate` and `lorica memory backup` set them up.",
    );
}

export async function restore(
  flags: StoreFlags & { readonly backup: string; readonly car?: string; readonly partial?: boolean },
): Promise<void> {
  const { openCar } = await import("../../../memory/backup/car.js");
  const { openReplica } = await import("../../../memory/backup/replica.js");
  const replicas = parseReplicaFlags(flags).map(openReplica);
  if (replicas.length === 0 && !flags.car)
    throw new LoricaError("USAGE", "say where the blocks are", "give --car, --ipfs or --s3");
  const passphrase = await readPassphrase(PASSPHRASE_VARIABLE, "Passphrase of the backup");
  const car = flags.car ? await openCar(flags.car) : undefined;
  await withAnyKeylessVault(flags, async (keyless) => {
    const options = {
      backup: flags.backup,
      passphrase,
      sources: [car ?? [], replicas].flat(),
      partial: flags.partial ?? false,
      hasBlocks: Boolean(car?.head),
    };
    const counts = await withProgress(true, (onProgress) =>
      ownerActions.restore(keyless, { ...options, onProgress }),
    );
    if (car?.head && counts.missing === 0 && (await keyless.store.positionOf(car.head)) === undefined)
      printNote(
        `lorica: ${flags.car} holds later blocks, whose keys this backup lacks; they are not restored`,
      );
    if (flags.json) return printJson(counts);
    print(
      `Restored ${count(counts.restored, "record")}; ${formatThousands(counts.forgotten)} had been forgotten${counts.missing > 0 ? `, and ${formatThousands(counts.missing)} could not be reached` : ""}.`,
    );
    printNote(
      "The vault is now unlocked by a new key file. Set up its backup and replicas again, and its passphrase, wallet or guardian if it had one.",
    );
  }).finally(() => car?.close());
}

function parseReplicaFlags({ ipfs = [], s3, endpoint }: StoreFlags): ReplicaSettings[] {
  const nodes = ipfs.map((url): ReplicaSettings => ({ type: "ipfs", url: requireHttpUrl(url, "--ipfs") }));
  return s3 === undefined ? nodes : [...nodes, parseBucketUrl(s3, endpoint)];
}
