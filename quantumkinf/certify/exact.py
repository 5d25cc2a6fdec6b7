"""Hermitian matrices with rational entries, whose ranks and eigenvalue signs are found exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from flint import acb, acb_mat, arb, fmpq, fmpq_mat

from quantumkinf.base.errors import LimitError
from quantumkinf.certify.balls import BITS, Spectrum, diagonalise, extra_bits, working_precision

#: Multiples of the precision, tried in turn until every eigenvalue is known to be zero or not.
_PRECISIONS = (1, 4, 16)
#: Each eigenvalue that is not zero is enclosed to this many bits, relative to its own size.
_RESOLUTION = 70


@dataclass(frozen=True)
class Hermitian:
    """`real` + i · `imag`, for a symmetric and an antisymmetric matrix."""

    real: fmpq_mat
    imag: fmpq_mat
    #: Balls around a unitary matrix that may be an eigenbasis, tried before one is computed.
    likely_basis: acb_mat | None = field(default=None, compare=False)

    @classmethod
    def identity(cls, size: int) -> Hermitian:
        ones = [int(i == j) for i in range(size) for j in range(size)]
        return cls(fmpq_mat(size, size, ones), fmpq_mat(size, size))

    @classmethod
    def part_of(cls, real: fmpq_mat, imag: fmpq_mat) -> Hermitian:
        """(A + A†)/2."""
        return cls((real + real.transpose()) / 2, (imag - imag.transpose()) / 2)

    @classmethod
    def outer(cls, real: fmpq_mat, imag: fmpq_mat, weights: Sequence[fmpq] = ()) -> Hermitian:
        """A diag(weights) A†; by default, AA†."""
        middle = cls.identity(real.ncols()).real
        for place, weight in enumerate(weights):
            middle[place, place] = weight
        right_real, right_imag = middle * real.transpose(), middle * imag.transpose()
        cross = imag * right_real
        return cls(real * right_real + imag * right_imag, cross - cross.transpose())

    @property
    def size(self) -> int:
        return self.real.nrows()

    def __add__(self, other: Hermitian) -> Hermitian:
        return Hermitian(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Hermitian) -> Hermitian:
        return Hermitian(self.real - other.real, self.imag - other.imag)

    def __mul__(self, factor: fmpq) -> Hermitian:
        return Hermitian(self.real * factor, self.imag * factor)

    def normalised(self) -> Hermitian:
        return self * (1 / sum((self.real[i, i] for i in range(self.size)), fmpq(0)))

    def aligned_with(self, other: Hermitian) -> Hermitian:
        """The same matrix, told to try the eigenbasis of `other`, of which it is a function."""
        return replace(self, likely_basis=other.spectrum.basis)

    def mean(self, observable: Hermitian) -> fmpq:
        """The trace of the product."""
        mine, theirs = (m.real.entries() + m.imag.entries() for m in (self, observable))
        return sum((x * y for x, y in zip(mine, theirs, strict=True)), fmpq(0))

    def balls(self) -> acb_mat:
        pairs = zip(self.real.entries(), self.imag.entries(), strict=True)
        return acb_mat(self.size, self.size, [acb(arb(x), arb(y)) for x, y in pairs])

    @cached_property
    def spectrum(self) -> Spectrum:
        """Balls so narrow that one contains zero only if its eigenvalue is exactly zero."""
        first = BITS + extra_bits()
        shortcut = [] if self.likely_basis is None else [(first, self.likely_basis)]
        for bits, basis in [*shortcut, *((first * times, None) for times in _PRECISIONS)]:
            with working_precision(bits):
                spectrum = diagonalise(self.balls(), basis)
                zeros = sum(value.contains(0) for value in spectrum.values)
                resolved = sum(abs(v) > v.rad() * 2**_RESOLUTION for v in spectrum.values)
            if zeros + resolved == self.size and (not zeros or zeros == self._nullity):
                return spectrum
        raise LimitError(
            f"a matrix has an eigenvalue that is not zero, but too small to resolve in {bits} bits"
        )

    @cached_property
    def kernel(self) -> Hermitian:
        """The projector onto the kernel."""
        size = self.size
        if not any(value.contains(0) for value in self.spectrum.values):
            return self * fmpq(0)
        padded, count = self._real_form.numer_denom()[0].nullspace()
        vectors = fmpq_mat([row[:count] for row in padded.tolist()])
        rows = (vectors * (vectors.transpose() * vectors).solve(vectors.transpose())).tolist()
        left = [row[:size] for row in rows]
        return Hermitian(fmpq_mat(left[:size]), fmpq_mat(left[size:]))

    @cached_property
    def _nullity(self) -> int:
        return self.size - self._real_form.rank() // 2

    @property
    def _real_form(self) -> fmpq_mat:
        """The same map on the real and imaginary parts of a vector."""
        real, imag, minus_imag = self.real.tolist(), self.imag.tolist(), (-self.imag).tolist()
        return fmpq_mat([x + y for x, y in zip(real + imag, minus_imag + real, strict=True)])
