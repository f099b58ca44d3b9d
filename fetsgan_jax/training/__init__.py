"""The one training engine: state, sharded step, loop and checkpoints."""
