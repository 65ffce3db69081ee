"""What an evaluation plays, who gets which seat and task, and how tasks are weighted."""
