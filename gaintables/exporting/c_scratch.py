"""Where the nodes of an exported model lie in its scratch space."""

from collections.abc import Mapping, Sequence

from gaintables.model.graph import Node, Shape, averages_of
from gaintables.model.program import Layout


def scratch_positions(
    nodes: Sequence[Node], inputs: Mapping[str, Shape], results: Sequence[str]
) -> tuple[dict[str, int], int]:
    """The position of each input and node, and the floats that they take together.

    Constants and the last frame's values lie elsewhere. `results` outlive the last node.
    """
    shapes, reads = dict(inputs), {}
    for node in nodes:
        # An average that comes before its source is written again when that starts it.
        started = [average.name for average in averages_of(node, nodes)]
        reads[node] = [name for name in (*node.inputs, *started) if name in shapes]
        if node.rule != "constant":
            shapes[node.name] = node.shape
    last_reader: dict[str, Node | None] = {name: node for node in nodes for name in reads[node]}
    last_reader |= dict.fromkeys([*results, *(node.name for node in nodes if node.rule == "ema")])

    # `Layout` gets the graph with numbers for names, so that it finds nothing to keep in a state.
    homes = {name: str(index) for index, name in enumerate(shapes)}
    steps = []
    for turn, node in enumerate(nodes):
        # An average overwrites a source that is done with, unless that is a result or another average.
        is_in_place = node.rule == "ema" and last_reader.get(node.inputs[0]) is node
        if is_in_place:
            homes[node.name] = homes[node.inputs[0]]
        is_new = node.name in shapes and not is_in_place
        name, width = (homes[node.name], node.width) if is_new else (f"turn {turn}", 0)
        steps.append(
            Node(name, "step", tuple(map(homes.__getitem__, reads[node])), width, channels=node.channels)
        )
    layout = Layout(
        steps,
        {homes[name]: shape for name, shape in inputs.items()},
        [homes[name] for name in results if name in homes],
    )
    return {name: layout.positions[home] for name, home in homes.items()}, layout.size
