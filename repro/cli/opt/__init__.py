"""`repro-opt`, and the mixin that gives its flags to a project's own tool."""
