"""Tasks compiled to a table, and the progress that agents make on them. Start with task_table.py."""
