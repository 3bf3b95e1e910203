import { LoricaError } from "../errors.js";
import { type LimitMethods, limitMethods, Sandbox, systemView } from "../sandbox/index.js";

export type Checkup =
  | { readonly works: true; readonly landlock: number; readonly limits: LimitMethods }
  | { readonly works: false; readonly error: LoricaError };

/** Finds out whether this machine can confine a command by confining one. Writes nothing. */
export async function checkSandbox(): Promise<Checkup> {
  try {
    const sandbox = await Sandbox.build({
      command: ["/bin/sh", "-c", ":"],
      environment: {},
      directory: "/",
      mounts: systemView().mounts(),
      guarded: [],
      cgroups: [],
      processes: 1,
    });
    (await sandbox.edge.resolver).close();
    const { code } = await sandbox.run({
      room: async () => {},
      observe: () => {},
      connect: (attempt) => attempt.keepInside(),
      unanswered: () => {},
    });
    await sandbox.destroy();
    if (code !== 0)
      throw new LoricaError("SANDBOX_UNAVAILABLE", `/bin/sh exited with ${code} in the sandbox`);
    return { works: true, landlock: sandbox.landlockVersion, limits: limitMethods() };
  } catch (error) {
    if (error instanceof LoricaError) return { works: false, error };
    throw error;
  }
}
