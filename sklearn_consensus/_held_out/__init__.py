"""The members' outputs on rows that they were not trained on."""
