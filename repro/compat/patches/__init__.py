"""Every change that we make to xDSL's own classes."""
