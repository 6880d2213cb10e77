"""The policies that come with the package."""
