from repro import ReproError
from repro.compat.interpreter import require_interpreter

try:
    require_interpreter()
except ReproError:
    collect_ignore_glob = ["test_*.py"]
