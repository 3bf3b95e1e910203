/**
 * The files that `npm run test:slow` runs, slowest first. They need nothing more than `npm test` does, but
 * start hundreds of real sandboxes or commands, wait out real timeouts, or derive keys from passphrases.
 */
export const SLOW_FILES = [
  "warden/destruction",
  "sandbox/git-work",
  "warden/misbehaving",
  "sandbox/masked-files",
  "memory/backup",
  "warden/freeze",
  "sandbox/git-guarantee",
  "memory/share",
  "warden/attestation",
  "warden/gate/gateway",
  "sandbox/refusals",
  "sandbox/toolchains",
  "agents/society/commands",
  "sandbox/denied-globs",
  "record/operators",
  "memory/custody",
  "faults/writes",
  "ledger/checkpoints",
  "ui/cli/mistakes",
  "memory/profile",
  "agents/hosts/erase",
  "ui/cli/existing-files",
  "faults/clock",
  "faults/damage",
  "agents/loop/command",
  "agents/loop/metrics",
  "memory/bucket",
  "sandbox/debugging",
];
