import { diagnoseHosts } from "../../../agents/hosts/hosts.js";
import { resolveHome } from "../../../base/home.js";
import { diagnoseFleet } from "../../../fleet/member/diagnostics.js";
import { appArmorProfile } from "../../../sandbox/launcher/failures.js";
import { type Diagnostic, diagnoseMachine } from "../../../warden/operator/diagnostics.js";
import { EXIT, print, printJson } from "../terminal/output.js";

export async function doctor(flags: { apparmor?: boolean; json?: boolean }): Promise<void> {
  if (flags.apparmor) return print(...appArmorProfile().trimEnd().split("\n"));

  const home = resolveHome();
  const { sandboxWorks, diagnostics } = await diagnoseMachine(home);
  const findings: Diagnostic[] = [
    ...diagnostics,
    ...(await diagnoseFleet(home)),
    ...(await diagnoseHosts()),
    { name: "state", status: "ok", detail: `kept in ${home}` },
  ];
  if (findings.some(({ status }) => status === "failed")) process.exitCode = EXIT.checkFailed;
  if (flags.json) return printJson({ sandbox: sandboxWorks, findings });
  for (const { name, status, detail, cure } of findings) {
    print(
      `${status.padEnd(7)}${name.padEnd(11)}${detail}`,
      ...(cure?.split("\n") ?? []).map((line) => " ".repeat(18) + line),
    );
  }
}
