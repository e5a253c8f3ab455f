from app import *  # noqa: F403
