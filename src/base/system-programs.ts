/** Where Lorica looks for the system's programs. Not PATH, which often leads through a workspace. */
export const PROGRAM_FOLDERS = ["/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"];

/** Options with which to start one of them by name. */
export const AS_SYSTEM_PROGRAM = { cwd: "/", env: { PATH: PROGRAM_FOLDERS.join(":") } };
