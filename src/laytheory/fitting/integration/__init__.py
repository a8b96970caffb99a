"""Analysis of cue-integration studies, whose trials show a situation, a cue, or both."""
