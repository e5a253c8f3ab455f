"""What shows only across models or stacks."""
