"""What users ask for: each workflow resolves, computes and records."""
