"""`simharness check-policy`: tries a policy in generated situations, before a long run."""
