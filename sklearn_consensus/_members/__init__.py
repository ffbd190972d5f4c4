"""Members are fitted and called here, and nowhere else."""
