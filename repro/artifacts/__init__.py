"""The dumper, its transactions and its caps."""
