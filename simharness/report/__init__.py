"""Pages that open from disk anywhere: of a run, a comparison or a stress test."""
