"""All that concerns time: two-slice models, long frames, and messages from step to step."""
