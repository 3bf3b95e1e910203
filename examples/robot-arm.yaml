# The constitution for robot-arm.mjs. A move that comes with no rehearsal is denied too.
tools:
  allow: [move]
  rules: |
    @id("rehearsal") @advice("a plan that passes its rehearsal")
    forbid (principal, action == Action::"move", resource)
    unless { context.args.rehearsal.decision == "allow" };
