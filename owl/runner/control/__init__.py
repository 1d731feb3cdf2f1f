"""The hooks that decide when and how hard owl works: requests from another terminal, -hours, -throttle and -maxTemp."""
