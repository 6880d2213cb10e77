"""All that depends on xDSL's version or its private names. No other package may know them."""
