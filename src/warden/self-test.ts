// The checks behind `lorica doctor` that need a real sandbox.
import { LoricaError } from "../base/errors.js";
import { createSystemView } from "../sandbox/boundary/system.js";
import { EbpfObserver } from "../sandbox/launcher/ebpf.js";
import { Sandbox } from "../sandbox/launcher/launcher.js";
import { Limiter, type LimitMethods, limitMethods } from "../sandbox/launcher/limits.js";

type SandboxCheck =
  | { readonly works: true; readonly landlock: number; readonly limits: LimitMethods }
  | { readonly works: false; readonly error: LoricaError };

/** Tests whether this machine can confine a command, by confining one. Writes nothing. */
export async function checkSandbox(): Promise<SandboxCheck> {
  try {
    const sandbox = await buildTestSandbox(":");
    await runTestSandbox(sandbox);
    return { works: true, landlock: sandbox.landlockVersion, limits: limitMethods() };
  } catch (error) {
    if (error instanceof LoricaError) return { works: false, error };
    throw error;
  }
}

/** Tests whether reads can be recorded, by observing one. Returns the error if they cannot. */
export async function checkEbpf(): Promise<LoricaError | undefined> {
  const limiter = new Limiter({ processes: 1 });
  let sandbox: Sandbox | undefined;
  let ebpf: EbpfObserver | undefined;
  try {
    sandbox = await buildTestSandbox(": < /dev/zero", limiter.freezer);
    ebpf = await EbpfObserver.attach(sandbox, limiter.freezer);
    await runTestSandbox(sandbox);
    ebpf.finish();
    const paths: string[] = [];
    await ebpf.run({ waitForCapacity: async () => {}, observe: ({ path }) => paths.push(path) });
    if (paths.includes("/dev/zero")) return undefined;
    return new LoricaError("EBPF_UNAVAILABLE", "the eBPF observer loads, but missed a read on this kernel");
  } catch (error) {
    if (error instanceof LoricaError) return error;
    throw error;
  } finally {
    ebpf?.release();
    await sandbox?.destroy();
    limiter.release();
  }
}

function buildTestSandbox(script: string, freezer?: string): Promise<Sandbox> {
  return Sandbox.build({
    command: ["/bin/sh", "-c", script],
    environment: {},
    directory: "/",
    mounts: createSystemView().mounts(),
    guarded: [],
    cgroups: [],
    freezer,
    processes: 1,
  });
}

async function runTestSandbox(sandbox: Sandbox): Promise<void> {
  (await sandbox.edge.resolver).close();
  const { code } = await sandbox.run({
    waitForCapacity: async () => {},
    observe: () => {},
    decide: async () => "EROFS",
    pausesChanges: () => false,
    connect: (attempt) => attempt.keepInside(),
    unanswered: () => {},
  });
  await sandbox.destroy();
  if (code !== 0) throw new LoricaError("SANDBOX_UNAVAILABLE", `/bin/sh exited with ${code} in the sandbox`);
}
