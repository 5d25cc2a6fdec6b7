"""Names under which the real and the imaginary part of one array are saved."""

import re
from collections.abc import Collection, Iterator

_REAL = re.compile(r"(?<![a-z])re(?:al)?(?![a-z])", re.IGNORECASE)
_IMAGINARY = re.compile(r"(?<![a-z])im(?:ag|aginary)?(?![a-z])", re.IGNORECASE)


def paired_names(names: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Each pair such as rho_re and rho_im, or Real and Imag, after the name that they share."""
    imaginary = {tuple(_IMAGINARY.split(name)): name for name in names}
    for name in names:
        rest = tuple(_REAL.split(name))
        if len(rest) == 2 and rest in imaginary:
            yield "".join(rest).strip("_-./() "), name, imaginary[rest]
