from trainium_support.domain.dataset import kinds
from trainium_support.domain.recipes import starter
from trainium_support.domain.workload import SHORT_PROMPT


def script_of(model, kind=kinds.TEXT, **settings):
    """The starter script, for one core and a short prompt unless the settings say otherwise."""
    usual = {"cores": 1, "sharding": "none", "target": "trn2", "workload": SHORT_PROMPT}
    return starter.script_for(kind, model=model, **usual | settings)
