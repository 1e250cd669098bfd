"""The default test, which is our own design.

Whatever is computed from the pooled rows without their labels is unchanged by relabelling, so a
permutation test built on it is exact and needs no sample split. The test runs in five steps:

1. `bins` deals the rows of each sample into bins, which are permuted in place of rows.
2. `cells` and `geometry` fit label-free features on a few rows drawn from the pool.
3. `sums` adds the features up over the bins, in one pass over the data.
4. `candidates` turns the sums into statistics, each aimed at one kind of change.
5. `fusion` puts those on one scale, read from the permutations, and adds up their evidence.
"""
