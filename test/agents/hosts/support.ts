import { join } from "node:path";
import { watch } from "../../support/confined.js";
import { createWardedWorld } from "../../support/warded.js";
import { CLI, type Options } from "../../support/world.js";

export function eventOf(name: string, fields: object = {}) {
  return JSON.stringify({ session_id: "one", hook_event_name: name, ...fields });
}

export function callOf(tool: string, input: unknown = {}, fields: object = {}, name = "PreToolUse") {
  return eventOf(name, { tool_name: tool, tool_input: input, tool_use_id: "toolu_1", ...fields });
}

/** Hooks called as a host would call them, with no sandbox. With no constitution given, there is none. */
export function createHookWorld(constitution?: object) {
  const world = createWardedWorld(constitution);
  const hookOf = (host: string) => ["hook", host, ...(constitution ? ["--policy", world.policy] : [])];
  return {
    ...world,
    hook: (input: string | Buffer, host = "claude-code", options?: Options) =>
      world.lorica(hookOf(host), { input, ...options }),
    beginHook(input: string) {
      const child = world.start(process.execPath, [CLI, ...hookOf("claude-code")]);
      child.stdin.end(input);
      return watch(child);
    },
    told: async () =>
      (await world.entries()).flatMap(({ hostCall, kind, tool }) => (hostCall ? `${kind} ${tool}` : [])),
    /** A shell script under the name of a known agent, so that it gets that agent's profile. */
    impostor(name: string, script: string) {
      const folder = join(world.root, "bin");
      world.write(join(folder, name), `#!/bin/sh\n${script}\n`, 0o755);
      return { PATH: `${folder}:${world.env.PATH}` };
    },
  };
}
