"""Scores with intervals, for members and combiners, from saved outputs.

``api`` and ``shares`` hold the two public functions. They rest on these parts:

- ``reading`` makes a ``table``, and ``sampling`` checks how its labels were chosen;
- ``predictions`` are what a member answered, or one of the ``combiners`` out of fold;
- ``metrics`` score them, using ``means`` and, for rows without a label, ``guesses``;
- ``intervals`` serve the ``ranking``, the ``baseline`` and the ``contributions``;
- ``board`` is the result, which is shown by ``text`` and ``plot``.
"""
