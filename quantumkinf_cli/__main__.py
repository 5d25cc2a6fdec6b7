"""`python -m quantumkinf_cli`, for when the script is not on the path."""

from quantumkinf_cli.app import main

if __name__ == "__main__":
    raise SystemExit(main())
