import { resolveHome } from "../../base/home.js";
import { appArmorProfile } from "../../sandbox/launcher/failures.js";
import { canFreezeByCgroup, type LimitMethods } from "../../sandbox/launcher/limits.js";
import { checkSandbox } from "../../warden/checkup.js";
import { ebpfFinding } from "./doctor-ebpf.js";
import { fleetFindings } from "./doctor-fleet.js";
import { tpmFinding } from "./doctor-tpm.js";
import { EXIT, print, printJson } from "./output.js";

export interface Finding {
  readonly name: string;
  readonly status: "ok" | "off" | "weak" | "failed";
  readonly detail: string;
  readonly cure?: string | undefined;
}

const DELEGATE = "start Lorica in a cgroup of your own: systemd-run --user --scope lorica run ...";

export async function doctor(options: { apparmor?: boolean; json?: boolean }): Promise<void> {
  if (options.apparmor) return print(...appArmorProfile().trimEnd().split("\n"));

  const checkup = await checkSandbox();
  const findings: Finding[] = [
    ...(checkup.works
      ? sandboxFindings(checkup.landlock, checkup.limits)
      : [
          {
            name: "sandbox",
            status: "failed",
            detail: checkup.error.message,
            cure: checkup.error.hint,
          } as const,
        ]),
    ...(checkup.works ? [await ebpfFinding()] : []),
    { name: "tpm", ...tpmFinding(resolveHome()) },
    ...(await fleetFindings(resolveHome())),
    { name: "state", status: "ok", detail: `kept in ${resolveHome()}` },
  ];
  if (findings.some(({ status }) => status === "failed")) process.exitCode = EXIT.checkFailed;
  if (options.json) return printJson({ sandbox: checkup.works, findings });
  for (const { name, status, detail, cure } of findings) {
    print(
      `${status.padEnd(7)}${name.padEnd(11)}${detail}`,
      ...(cure?.split("\n") ?? []).map((line) => " ".repeat(18) + line),
    );
  }
}

function sandboxFindings(landlock: number, limits: LimitMethods): Finding[] {
  const either = (name: string, ok: boolean, good: string, detail: string, cure: string): Finding =>
    ok ? { name, status: "ok", detail: good } : { name, status: "weak", detail, cure };
  return [
    {
      name: "sandbox",
      status: "ok",
      detail: `a command ran under namespaces, Landlock ${landlock} and seccomp`,
    },
    either(
      "sockets",
      landlock >= 9,
      "no Unix socket of the host can be reached",
      "a Unix socket that the host opens during a run, inside an allowed folder, can be reached",
      "Linux 7.1 closes this; until then keep such sockets out of the workspace",
    ),
    either(
      "processes",
      limits.processes !== "sampled",
      `capped by the kernel (${limits.processes})`,
      "counted 20 times a second, since the kernel exempts root",
      "run Lorica as an ordinary user",
    ),
    either(
      "memory",
      limits.memory === "cgroup",
      "capped by the kernel (cgroup)",
      "measured 20 times a second, which a hostile program can evade",
      DELEGATE,
    ),
    {
      name: "freezer",
      status: "ok",
      detail: canFreezeByCgroup() ? "a cgroup" : "ptrace, since no cgroup is delegated",
    },
    either(
      "user",
      process.getuid?.() !== 0,
      "not root",
      "root: the agent has no capabilities, but what it writes belongs to root",
      "run Lorica as an ordinary user",
    ),
  ];
}
