"""The lifetest package."""
