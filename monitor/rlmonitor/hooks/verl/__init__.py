"""verl's plugin. Importing it wraps verl's functions as they load; they record only if `trainer.logger` names us."""

from rlmonitor.hooks.verl import patching

patching.install()
