"""Free the reservations that Ray Train leaves behind.

Its own cleaner learns of one only once the workers have started. If a trial dies before that, the
reservation stays, and the trials after it wait for ever.
"""

import ray
from ray._private.state import state
from ray.core.generated import gcs_pb2
from ray.util.placement_group import PlacementGroup


def free_orphaned_reservations() -> None:
    """Those made by a controller of Ray Train that has died."""
    for stored in state._connect_and_get_accessor().get_placement_group_table():
        group = gcs_pb2.PlacementGroupTableData.FromString(stored)  # type: ignore[attr-defined]
        if group.state != group.REMOVED and not ray.ActorID(group.creator_actor_id).is_nil():
            creator = state.actor_table(group.creator_actor_id.hex())
            if (creator.get("ActorClassName"), creator.get("State")) == ("TrainController", "DEAD"):
                identity = ray.PlacementGroupID(group.placement_group_id)
                ray.util.remove_placement_group(PlacementGroup(identity))
