from data_loader import *  # noqa: F403
