"""The spectrally regularised kernel test of Mukherjee and Sriperumbudur (arXiv 2502.20755).

The maximum mean discrepancy is the distance between two samples' mean features, so the directions
in which features vary most decide it. Fine differences lie in the others. This test lifts those by
a filter g of the features' covariance, and estimates ``|g(covariance)^(1/2) (mean_x - mean_y)|^2``.
The covariance comes from rows that are set aside, which leaves the rest free to be permuted.
"""
