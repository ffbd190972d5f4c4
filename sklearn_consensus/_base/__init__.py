"""What members, combiners and ensembles share: pickled state and nested estimators."""
