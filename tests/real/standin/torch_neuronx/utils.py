from . import control


def get_platform_target():
    return control.FAULTS.get("chip", "trn2")
