// The checks behind `lorica doctor`: which protections this machine supports, and how to get the others.
import { errorMessage, LoricaError } from "../../base/errors.js";
import { isSealed, requireOwnSeal } from "../../ledger/keys/home-seal.js";
import { isSealedFile } from "../../ledger/keys/secret-file.js";
import { tpmState } from "../../ledger/tpm/sealing.js";
import { listFirstFew } from "../../record/describe/phrases.js";
import { canFreezeByCgroup, type LimitMethods } from "../../sandbox/launcher/limits.js";
import { checkEbpf, checkSandbox } from "../self-test.js";
import { listKeyFiles } from "./key-sealing.js";

/** The result of one check. `lorica doctor --json` prints these fields. */
export interface Diagnostic {
  readonly name: string;
  /** `off` is an optional feature that is not in use. `weak` works, but with a weaker guarantee. */
  readonly status: "ok" | "off" | "weak" | "failed";
  readonly detail: string;
  /** How to fix it. */
  readonly cure?: string | undefined;
}

const CGROUP_REMEDY = "start Lorica in a cgroup of your own: systemd-run --user --scope lorica run ...";

/** Checks the sandbox, the eBPF observer and the TPM. Writes nothing. */
export async function diagnoseMachine(
  home: string,
): Promise<{ sandboxWorks: boolean; diagnostics: Diagnostic[] }> {
  const checkup = await checkSandbox();
  const sandbox = checkup.works
    ? [...diagnoseSandbox(checkup.landlock, checkup.limits), await diagnoseEbpf()]
    : [diagnosticFromError("sandbox", "failed", checkup.error)];
  return { sandboxWorks: checkup.works, diagnostics: [...sandbox, diagnoseTpm(home)] };
}

export function diagnosticFromError(name: string, status: Diagnostic["status"], error: unknown): Diagnostic {
  return {
    name,
    status,
    detail: errorMessage(error),
    cure: error instanceof LoricaError ? error.hint : undefined,
  };
}

function diagnoseSandbox(landlock: number, limits: LimitMethods): Diagnostic[] {
  const okOrWeak = (name: string, isOk: boolean, ifOk: string, ifWeak: string, cure: string): Diagnostic =>
    isOk ? { name, status: "ok", detail: ifOk } : { name, status: "weak", detail: ifWeak, cure };
  return [
    {
      name: "sandbox",
      status: "ok",
      detail: `a command ran under namespaces, Landlock ${landlock} and seccomp`,
    },
    okOrWeak(
      "sockets",
      landlock >= 9,
      "no Unix socket of the host can be reached",
      "a Unix socket that the host opens during a run, inside an allowed folder, can be reached",
      "Linux 7.1 closes this; until then keep such sockets out of the workspace",
    ),
    okOrWeak(
      "processes",
      limits.processes !== "sampled",
      `capped by the kernel (${limits.processes})`,
      "counted 20 times a second, since the kernel exempts root",
      "run Lorica as an ordinary user",
    ),
    okOrWeak(
      "memory",
      limits.memory === "cgroup",
      "capped by the kernel (cgroup)",
      "measured 20 times a second, which a hostile program can evade",
      CGROUP_REMEDY,
    ),
    {
      name: "freezer",
      status: "ok",
      detail: canFreezeByCgroup() ? "a cgroup" : "ptrace, since no cgroup is delegated",
    },
    okOrWeak(
      "user",
      process.getuid?.() !== 0,
      "not root",
      "root: the agent has no capabilities, but what it writes belongs to root",
      "run Lorica as an ordinary user",
    ),
  ];
}

/** The eBPF observer is optional, so its absence is not a failure. */
async function diagnoseEbpf(): Promise<Diagnostic> {
  const error = await checkEbpf();
  if (error) return diagnosticFromError("ebpf", "off", error);
  const detail = "it observed a test read in a sandbox; used where the constitution sets record.reads";
  return { name: "ebpf", status: "ok", detail };
}

/** A TPM is optional, so its absence is a failure only if the home's keys are sealed to one. */
function diagnoseTpm(home: string): Diagnostic {
  try {
    requireOwnSeal(home);
    return { name: "tpm", ...diagnoseSealing(home) };
  } catch (error) {
    return diagnosticFromError("tpm", "failed", error);
  }
}

function diagnoseSealing(home: string): Omit<Diagnostic, "name"> {
  const { usable, detail } = tpmState();
  const inForce = isSealed(home);
  const mismatched = listKeyFiles(home).filter((path) => isSealedFile(path) !== inForce);
  if (mismatched.length > 0)
    return {
      status: "weak",
      detail: `${inForce ? "in force, but not for" : "not in force, but still needed by"} ${listFirstFew(mismatched)}`,
      cure: `run \`lorica keys ${inForce ? "seal" : "unseal"}\` again`,
    };
  if (inForce) return { status: "ok", detail: `in force: keys are sealed to ${detail}` };
  if (!usable) return { status: "off", detail: `none in use: ${detail}` };
  return {
    status: "off",
    detail: `available but not used: ${detail}`,
    cure: "`lorica keys seal` makes copies of the key files useless",
  };
}
