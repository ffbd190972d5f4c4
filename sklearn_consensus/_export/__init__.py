"""ONNX graphs.

``graph`` writes nodes, and ``data`` follows the columns of X through them. ``models``
takes an estimator apart. Its ensembles end in ``combiners``, and its plain models go to
``converters``, unless ``refusals`` stops them. ``boosters``, ``calibration``, ``text``
and ``trees`` mend what the converters get wrong.

Two checks compare the result with Python. ``probing`` runs each of the ``parts`` on the
made-up rows of ``probes``, and ``check`` runs the whole graph on X.

Only ``api`` is imported with the package, since the others need the extra.
"""
