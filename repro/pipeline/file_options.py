"""What an option that names a file looks like, for the checks of xDSL's passes and a tool's."""

from repro.errors import UntrustedError

# These are left for `re` to compile on first use, as most runs have no text in their options.
FILE_OPTION = (
    r"(?<!pro)file|path|folder|directory|executable"
    r"|(^|-)(dir|exe|command|cmd|url|uri|libs?|librar(y|ies)|plugin|toolkit)s?($|-)"
)
FILE_NAME = (
    r"[/\\]|^~|\.(mlir|mlirbc|pdll?|json|ya?ml|toml|txt|log|csv|py|sh|so|dll|dylib|bc|ll|o|bin"
    r"|onnx|npy|npz|pb|pkl|pt|cfg|ini|dat|out|dot)$"
)


def opens(pass_name: str, option: str, value: object) -> UntrustedError:
    return UntrustedError(f"'{pass_name}' would open '{value}', named by its option '{option}'")
