"""Speed and memory, each beside a peer in the same run. docs/benchmarks.md has the method and the figures."""
