"""An ensemble that calls only the members that a sample needs."""
