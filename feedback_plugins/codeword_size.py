"""A codeword's size, which a scenario may give as a ratio, as a length or in bits."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from feedback_plugins.errors import InputError

#: The bits for each entry where only a report's `bits` are given.
USUAL_WIDTH = 4
_LEAST_SCALE_BITS = 8


class _SetsSize:
    """Tells the shared parameters `length` and `bits` from a plugin's own of those names."""


#: The type of `length` and `bits`. A plugin gives one a default of its own with, say, `length: Size = 128`.
Size = Annotated[int | None, Field(ge=1), _SetsSize]


@dataclass(frozen=True)
class CodewordForm:
    """parts: M is a multiple of this, as when each receive antenna has an equal share.

    scales: the scale factors that are sent after the M entries. They count in a report's bits, and not in M.
    length: M, if the model allows no other.
    """

    parts: int = 1
    scales: int = 0
    length: int | None = None

    def bits(self, length: int, width: int) -> int:
        """Of a report whose entries have a mean of `width` bits."""
        return length * width + self.scales * scale_width(width)


def scale_width(width: int) -> int:
    """The bits of a scale factor, beside entries of `width` bits."""
    return max(_LEAST_SCALE_BITS, width)


def size_parameter(params: Any, name: str) -> int | None:
    """The value of the shared `length` or `bits`. None if it is unset, or if the codec has its own of that name."""
    field = type(params).model_fields.get(name)
    return getattr(params, name) if field and _SetsSize in field.metadata else None


def derived_parameters(params: Any) -> set[str]:
    """Those whose own value says nothing, since the size is given in another way."""
    fields = type(params).model_fields
    shared = {name for name in ("length", "bits") if name in fields and _SetsSize in fields[name].metadata}
    unused = {name for name in shared if getattr(params, name) is None}
    if shared - unused:
        unused |= {"ratio"} - params.model_fields_set
    if "bits" in shared - unused and params.quantizer_bits is None:
        unused.add("quantizer_bits")
    return unused


def settled(params: Any, size: int, form: CodewordForm, most_width: int) -> Any:
    """`params` with the `ratio` and `quantizer_bits` that their `length` and `bits` stand for.

    `size` is N, the real numbers of the codec's view. One codeword thus has one name in stored work, whether a ratio or
    a length asked for it.
    """
    length, bits = _given_length(params, size, form), size_parameter(params, "bits")
    update: dict[str, Any] = {"length": None} if size_parameter(params, "length") else {}
    if bits is not None:
        width = params.quantizer_bits
        if length is None:
            width = width or USUAL_WIDTH
            length = min((bits - form.bits(0, width)) // width, size)
            length = max(length - length % form.parts, form.parts)
        elif width is None or "quantizer_bits" not in params.model_fields_set:
            width = max((each for each in range(1, most_width + 1) if form.bits(length, each) <= bits), default=1)
        if (needed := form.bits(length, width)) > bits:
            scales = f" and {form.scales} scale factor(s) of {scale_width(width)}" if form.scales else ""
            raise InputError(f"bits: {bits} are too few. {length} value(s) of {width} bit(s){scales} take {needed}")
        update["quantizer_bits"] = width
    if length is not None and length_at(params.ratio, size, form) != length:
        update["ratio"] = length / size
    return params.model_copy(update=update) if update else params


def length_at(ratio: float, size: int, form: CodewordForm) -> int:
    """M, as near to `ratio` · `size` as whole parts allow."""
    return form.parts * round(round(ratio * size) / form.parts)


def _given_length(params: Any, size: int, form: CodewordForm) -> int | None:
    """M as the model, `ratio` or `length` fix it. Where several do, they must agree."""
    sources = {} if form.length is None else {"the model has": form.length}
    if "ratio" in params.model_fields_set:
        sources[f"ratio {params.ratio:g} of N = {size} gives"] = length_at(params.ratio, size, form)
    length = size_parameter(params, "length")
    if length is not None and ("length" in params.model_fields_set or not sources):
        if length > size:
            raise InputError(f"length: {length} is more than the N = {size} real numbers of a report")
        if length % form.parts:
            raise InputError(
                f"length: {length} should be a multiple of {form.parts}, the antennas or layers that share it"
            )
        sources["length gives"] = length
    if len(set(sources.values())) > 1:
        found = ", but ".join(f"{source} M = {value}" for source, value in sources.items())
        raise InputError(f"{found}. Give the codeword's size once")
    return next(iter(sources.values()), None)
