"""The ranking that reverses the least weight of majorities (Kemeny's problem).

Throughout this package classes are numbered by priority, so the canonical ranking is
the lexicographically smallest optimal one. ``margins[i, j]`` is the integer weight of
the members that prefer i to j, less that of those that prefer j to i. The *cost* of an
order is the sum of the positive margins that it reverses.
"""
