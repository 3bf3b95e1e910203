// The names that known hosts give to their own tools and to those tools' arguments. They serve hints, never verdicts.

/** Arguments are listed, in one text, only for the tools that rules commonly read. */
type Tools = Readonly<Record<string, string>>;

/** Claude Code and Codex. */
export const CODING_TOOLS: Tools = {
  Bash: "command timeout description run_in_background dangerouslyDisableSandbox",
  Monitor: "command description timeout_ms ws",
  Read: "file_path offset limit pages allow_large",
  Write: "file_path content",
  Edit: "file_path old_string new_string replace_all",
  MultiEdit: "file_path edits",
  NotebookEdit: "notebook_path cell_id new_source cell_type edit_mode",
  Glob: "pattern path",
  Grep: "pattern path glob output_mode context type head_limit offset multiline -A -B -C -i -n -o",
  WebFetch: "url prompt offset",
  WebSearch: "query allowed_domains blocked_domains",
  ...namesOnly("Agent Task Skill ToolSearch TodoWrite AskUserQuestion NotebookRead LS Workflow"),
  ...namesOnly("TaskCreate TaskGet TaskList TaskStop TaskUpdate CronCreate CronDelete CronList"),
  ...namesOnly("EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree apply_patch view_image update_plan"),
};

export const OPENCLAW_TOOLS: Tools = namesOnly(
  "exec process read write edit apply_patch web_fetch web_search x_search browser message gateway",
);

function namesOnly(names: string): Tools {
  return Object.fromEntries(names.split(" ").map((name) => [name, ""]));
}
