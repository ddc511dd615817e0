"""The datasets of the three tasks, in the layouts that their authors publish."""
