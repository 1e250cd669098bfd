"""The twosample package."""
