"""The default test, an omnibus permutation test of our own design.

Whatever is computed from the pooled rows without their labels is unchanged by relabelling, so a
permutation test built on it is exact and needs no sample split. `procedure` joins the steps:

1. `features` fits label-free features on rows drawn from the pool, and adds them up over bins of
   rows in one pass over the data.
2. `statistics` turns those sums into candidate statistics, each aimed at one kind of change.
3. `findings` says which columns and pairs changed, and by how much.
"""
