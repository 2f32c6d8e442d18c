"""The commands, by topic. Each imports what it needs itself, so that `--help` is quick."""
