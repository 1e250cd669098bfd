"""What both tests share: permutation schemes, p-values, and the fusion of many statistics."""
