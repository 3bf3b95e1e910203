import { LoricaError } from "../../../src/base/errors.js";
import { loadConstitution } from "../../../src/policy/constitution/load.js";
import type { Constitution, PolicyFlags } from "../../../src/policy/constitution/model.js";
import { createWorld } from "../../support/world.js";

/** A world whose workspace is a repository, with this layer's calls bound to it. */
export function createProject() {
  const world = createWorld();
  const { home, workspace } = world;
  world.write(".git/HEAD", "ref: refs/heads/main\n");

  async function trust(file?: string, cwd = workspace): Promise<void> {
    (
      await (await import("../../../src/policy/constitution/trust.js")).reviewPolicy({ home, cwd, file })
    ).trust();
  }

  function load(flags: PolicyFlags = {}, cwd = workspace): Promise<Constitution> {
    return loadConstitution({ home, cwd, flags });
  }

  async function accept(text: string | Buffer, flags?: PolicyFlags): Promise<Constitution> {
    world.write("lorica.yaml", text);
    await trust();
    return load(flags);
  }

  return { ...world, trust, load, accept };
}

/** The message and hint of the error that `attempt` must end in. */
export async function refusal(attempt: Promise<unknown>): Promise<string> {
  try {
    await attempt;
  } catch (error) {
    if (error instanceof LoricaError) return `${error.message}\n${error.hint ?? ""}`;
    throw error;
  }
  throw new Error("it was accepted");
}

export function allowing(host: string): string {
  return `network:\n  allow:\n    - ${host}\n`;
}
