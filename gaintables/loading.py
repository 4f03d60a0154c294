"""Opening a file of any kind."""

from gaintables.model import Model
from gaintables.storage.opening import NameOrPath, open_stored
from gaintables.table import BinaryTable, Table

_KINDS: tuple[type[Table | BinaryTable | Model], ...] = Table, BinaryTable, Model


def load(name_or_path: NameOrPath) -> Table | BinaryTable | Model:
    """Open a gain table or a fitted model.

    Args:
        name_or_path: The name of a shipped one, such as "l-lsa", or the path of an HDF5 file.

    Returns:
        The table or model, which is immutable and safe to share among threads.
    """
    return open_stored(name_or_path, *_KINDS)
