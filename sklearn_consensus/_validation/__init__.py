"""What users pass in; clean arrays and options out."""
