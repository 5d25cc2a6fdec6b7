"""States of low rank, solved on a small subspace. docs/low-rank.md explains both methods."""
