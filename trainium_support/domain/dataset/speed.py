"""What a team measured in a run of its own. A speed is never estimated, or carried over to another run."""

from typing import Annotated

from pydantic import Field

from trainium_support.domain.dataset.results import Run
from trainium_support.domain.lenient import Lenient
from trainium_support.domain.values import Value

_Figure = Annotated[float, Field(gt=0, allow_inf_nan=False)] | None


class Speed(Value, Lenient, strict=False):
    """Your own measurement, which holds for this context, batch and number of cores alone."""

    context: int
    batch: int
    cores: int | None
    tokens_per_s: _Figure = None
    items_per_s: _Figure = None
    # With the length in the pattern, each schema that holds a speed would take 4 MB for it.
    item: Annotated[str, Field(pattern=r"^[\w ,]+$", max_length=80)] | None = None
    """What else the speed depends on, such as a picture's size and steps."""
    first_token_s: _Figure = None
    compile_s: _Figure = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    graphs: int | None = None

    @property
    def rate(self) -> str:
        count, unit = (self.tokens_per_s, "tokens") if self.tokens_per_s else (self.items_per_s or 0, "items")
        rate = f"{count:,.0f} {unit} a second" if count >= 100 else f"{count:.3g} {unit} a second"
        return f"{rate} (each {self.item})" if self.item else rate

    @property
    def sentence(self) -> str:
        first = f", and {self.first_token_s:.3g} s to the first token" if self.first_token_s else ""
        return f"You measured {self.rate}{first}."


def speed_of(run: Run | None) -> Speed | None:
    if not (run and run.own and run.passed):
        return None
    found = Speed.model_validate({**run.record, **run.workload._asdict(), "cores": run.cores})
    return found if found.tokens_per_s or found.items_per_s else None
