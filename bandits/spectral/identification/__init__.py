"""Which arm is best, and when the measurements may stop. docs/best-arm.md has the proofs."""
