"""A fleet on the page: what to rent, each instance's cores, and how each row runs."""

from typing import NamedTuple

from markupsafe import Markup

from trainium_support.domain.dataset import Stack
from trainium_support.domain.estimates.packing import Rented
from trainium_support.service.schemas.fleet import HEADINGS, Fleet

from ..markup import link, links, macros
from ..markup.inline import with_code, with_links

_MOST_DRAWN = 24
_COLOURS = 8
_CORES_A_LINE = 16


class Block(NamedTuple):
    """One replica, in its instance's grid."""

    model_id: str
    first_core: int
    cores: int
    colour: int


def fleet_card(fleet: Fleet, stack: Stack) -> Markup:
    placed = dict.fromkeys(service.model_id for service in fleet.models if service.deploy)
    colours = {name: number % _COLOURS for number, name in enumerate(placed)}
    drawn = [(each, _blocks(each, colours)) for each in fleet.instances[:_MOST_DRAWN]]
    rows = []
    for service in fleet.models:
        name, *cells, last = service.cells
        asked = {"context": service.context, "batch": service.deploy.batch if service.deploy else service.batch}
        opened = link(name, links.to_stack(stack, model=name, **asked))
        rows.append((colours[name] if service.deploy else None, opened, cells, with_code(last)))
    more = len(fleet.instances) - len(drawn)
    return Markup(
        macros("fleet").card(fleet, with_links(" ".join(fleet.notes)), drawn, more, _CORES_A_LINE, HEADINGS, rows)
    )


def _blocks(instance: Rented, colours: dict[str, int]) -> list[Block]:
    return [Block(held.model_id, held.first_core, held.cores, colours[held.model_id]) for held in instance.holds]
