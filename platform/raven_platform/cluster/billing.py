"""Read from a cluster's file what its machines cost."""

import shlex

from raven_platform.cluster.config import ClusterFile
from raven_platform.cluster.discovery import Cluster
from raven_platform.driver.cost import Tariff


def tariff_of(file: ClusterFile | None, *, on_gpus: bool) -> Tariff:
    """Return the tariff of the dearest workers, or one without prices if some are not given."""
    speed = file and file.provider.gpu_speed
    machine = "its workers" if speed else f"GPUs like that of {Tariff.machine}"
    unpriced = Tariff(machine=machine, gpu_speed=speed or Tariff.gpu_speed, head=None, worker=None)
    if not file or not file.available_node_types:
        return unpriced
    types = {name: each.node_config.kind for name, each in file.available_node_types.items()}
    units = {types[x.name]: x.gpus if on_gpus else x.cpus for x in file.nodes() if x.name in types}
    units, prices = {kind: count for kind, count in units.items() if count}, file.provider.prices
    if not units or not units.keys() <= prices.keys():
        return unpriced
    dearest = max(units, key=lambda kind: prices[kind] / units[kind])
    return Tariff(
        machine=dearest if speed or not on_gpus else machine,
        gpu_speed=unpriced.gpu_speed,
        head=_head_price(file),
        worker=prices[dearest] / units[dearest],
    )


def billing_of(cluster: Cluster) -> str | None:
    """Say that a rented head bills until it is taken down. A lab's costs nothing."""
    if not cluster.file or not cluster.is_up or cluster.file.provider.type == "local":
        return None
    rate = f" ${price:.2f} an hour" if (price := _head_price(cluster.file)) else ""
    path = shlex.quote(str(cluster.path)) if cluster.path else "CLUSTER_FILE"
    return f"the head bills{rate} until `ray down {path}`"


def _head_price(file: ClusterFile) -> float | None:
    head = file.available_node_types.get(file.head_node_type or "")
    return file.provider.prices.get(head.node_config.kind) if head else None
