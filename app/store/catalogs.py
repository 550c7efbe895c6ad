"""A version's catalog, between the database and an index that serves."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from whyrec.errors import Gone
from whyrec.progress import Progress, silent
from whyrec.store import bundles, cache
from whyrec.store.database import Store
from whyrec.store.errors import Damaged, Superseded

if TYPE_CHECKING:
    from whyrec.rfer.index import Index
    from whyrec.store.versions import Version


def staged(store: Store, index: "Index", progress: Progress = silent) -> AbstractContextManager[str]:
    return bundles.staged(store, "catalog", index.arrays(), progress)


def load(store: Store, version: "Version") -> "Index":
    """Memory-mapped, and so shared by the host's processes."""
    from whyrec.rfer.index import Index

    name = f"Version {version.number} of model {version.model!r}"
    if version.catalog is None:
        cause = "was retired after an erasure" if version.status == "retired" else "has been pruned"
        raise Gone(f"{name} {cause}, and its rules are no longer stored.")
    try:
        return Index.from_arrays(cache.mapped(store, version.catalog))
    except Superseded:
        raise Gone(f"{name} has just been removed.") from None
    except Damaged as error:
        raise Damaged(f"{name} cannot be loaded. {error} Train again, or activate another version.") from None
