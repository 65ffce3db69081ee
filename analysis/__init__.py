"""From result files to tables and plots."""
