#include "plan.h"

#include <errno.h>
#include <stdlib.h>

#include "wire.h"

static struct strings arguments_of(struct frame frame) {
  return (struct strings){frame.fields + 1, frame.count - 1};
}

struct plan plan_receive(void) {
  struct plan plan = {0};
  for (;;) {
    struct frame frame = wire_receive(); // Never freed: the plan points into it.
    char **fields = frame.fields;
    if (frame_is(frame, "mount", 3)) {
      plan.mounts = grow(plan.mounts, plan.mount_count, sizeof *plan.mounts);
      plan.mounts[plan.mount_count++] =
          (struct mount_step){fields[1], fields[2], fields[3], {fields + 4, frame.count - 4}};
    } else if (frame_is(frame, "guard", 0)) plan.guarded = arguments_of(frame);
    else if (frame_is(frame, "guard-program", 1)) plan.guarded_program = fields[1];
    else if (frame_is(frame, "guard-mounts", 0)) plan.guards_mounts = true;
    else if (frame_is(frame, "cgroups", 0)) plan.cgroups = arguments_of(frame);
    else if (frame_is(frame, "freezer", 1)) plan.freezer = fields[1];
    else if (frame_is(frame, "freeze-on-severe", 0)) plan.freeze_on_severe = true;
    else if (frame_is(frame, "lineage", 0)) plan.lineage = true;
    else if (frame_is(frame, "command", 1)) plan.command = fields + 1;
    else if (frame_is(frame, "environment", 0)) plan.environment = fields + 1;
    else if (frame_is(frame, "directory", 1)) plan.directory = fields[1];
    else if (frame_is(frame, "processes", 1)) plan.processes_max = strtoul(fields[1], NULL, 10);
    else {
      bool is_complete = plan.mounts && plan.command && plan.environment && plan.directory && plan.processes_max;
      if (frame_is(frame, "build", 0) && is_complete) return plan;
      errno = EPROTO;
      fail("protocol", fields[0]);
    }
  }
}
