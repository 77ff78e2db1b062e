"""The command line: parse, call, print.

The exit status is 0 for success or yes, 1 for no, and 2 for bad input.
"""

import importlib
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from pgmkit.cli.arguments import UsageError, parse
from pgmkit.errors import PgmkitError

_MODULES = {"coin": "coin", "fit": "cases", "score": "cases"}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the terminal's code
    try:
        arguments = parse(argv)
        # After parsing, so that --help needs no NumPy.
        module = importlib.import_module(
            f"pgmkit.cli.{_MODULES.get(arguments.command, 'commands')}"
        )

        with warnings.catch_warnings(record=True) as caught:
            outcome = getattr(module, arguments.command)(arguments)
        for warning in caught:
            _complain("warning", warning.message)
        print(json.dumps(outcome.data) if arguments.json else outcome.text, flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Python would fail again when it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (PgmkitError, UsageError) as error:
        _complain("error", error)
        return 2
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}." if error.filename else error)
        return 2
    return 0 if outcome.yes else 1


def _complain(kind: str, message: Any) -> None:
    # The library names its keywords, which here are options.
    names = "equivalent_sample_size|max_iterations|max_memory|max_size|max_work|step_size|n_steps"
    keywords = rf"(?<![\w'/.-])({names})(?![\w'/]|\.\w)"
    text = re.sub(keywords, lambda found: "--" + found[1].replace("_", "-"), str(message))
    text = text.replace(" encoding='", " --encoding '").replace(" hidden=.", " --hidden.")
    print(f"pgmkit: {kind}: {' '.join(text.splitlines())}", file=sys.stderr)
