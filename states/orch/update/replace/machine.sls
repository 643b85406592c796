# One index's turn. The old machine goes, if there is one, and a new one takes its place.
include: [orch.update.replace.{{ 'control-plane' if slot.role == 'master' else 'worker' }}]
