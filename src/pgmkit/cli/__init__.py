"""The command line: parse, call, print.

The exit status is 0 for success or yes, 1 for no, 2 for bad input, and 3 for a failure of pgmkit
itself. Python's own status for an uncaught exception is 1, which a script would take for a no.
"""

import io
import json
import os
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from pgmkit.cli.arguments import UsageError, parse
from pgmkit.errors import PgmkitError

_MODULES = {"coin": "coin", "fit": "cases", "score": "cases", "learn": "learning"}
# The library's advice names its keywords, which here are options. A plain word counts only before
# "=", and nothing counts inside quotes, a path or a value of --missing.
_KEYWORD = re.compile(
    r"(?<![\w'/.-])(?<!--missing )("
    r"(encoding|experience|format|hidden|prior|restarts|seed|sequence|time|weights)=(?=(?P<value>['\w])?)|"
    r"(equivalent_sample_size|max_(iterations|memory|parents|size|work)|step_size|n_steps)"
    r"(?![\w'/]|\.\w))"
)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the terminal's code
    try:
        arguments = parse(argv)
        # After parsing, so that --help needs no NumPy.
        from pgmkit.cli.inputs import check_output

        if vars(arguments).get("out") is not None:
            check_output(arguments)
        module = import_module(f"pgmkit.cli.{_MODULES.get(arguments.command, 'commands')}")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            outcome = getattr(module, arguments.command)(arguments)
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
    except Exception:
        traceback.print_exc()
        return 3
    return 0 if outcome.yes else 1


def _complain(kind: str, message: Any) -> None:
    text = _KEYWORD.sub(_as_option, str(message).replace("keep_zeros=False", "--no-keep-zeros"))
    print(f"pgmkit: {kind}: {' '.join(text.splitlines())}", file=sys.stderr)


def _as_option(keyword: re.Match[str]) -> str:
    return "--" + keyword[0].replace("_", "-").replace("=", " " if keyword["value"] else "")
