import { messageWithHint } from "../../base/errors.js";
import { tpmAddress } from "./address.js";
import { withTools } from "./tools.js";

/** Whether keys could be sealed here, and by what or why not. The maker's name is the TPM's own word. */
export function tpmState(): { usable: boolean; detail: string } {
  try {
    const properties = withTools((tools) => {
      tools.derivePrimary("owner", "decrypt", ["-c", "parent"]);
      return tools.run("getcap", ["properties-fixed"]).toString();
    });
    const [maker, model] = ["MANUFACTURER", "VENDOR_STRING_1"].map((name) =>
      new RegExp(`^TPM2_PT_${name}:\\n.*\\n *value: "(.*)"`, "m").exec(properties)?.[1]?.trim(),
    );
    const kind =
      maker === "IBM" && model === "SW" ? "a software TPM" : `a TPM by ${maker || "an unknown maker"}`;
    return { usable: true, detail: `${kind} at ${tpmAddress()}` };
  } catch (error) {
    return { usable: false, detail: messageWithHint(error) };
  }
}
