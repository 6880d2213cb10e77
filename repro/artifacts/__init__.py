"""`ArtifactDumper`: a folder of debugging files, grouped in transactions and held to a size."""
