"""Evaluation runs. A job of the kind `evaluate` makes them."""

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import Page, PagingDep
from whyrec.evaluation.diff import Diff
from whyrec.evaluation.run import Manifest, Run
from whyrec.store import evaluations
from whyrec.store.names import Name

router = scoped_router("read", prefix="/evaluations", tags=["Evaluations"])


@router.get("")
@confined(dataset="dataset")
def list_evaluations(replica: ReplicaDep, grant: GrantDep, paging: PagingDep, dataset: Name | None = None) -> Page[Run]:
    """Newest first."""
    datasets = [dataset] if dataset else grant.datasets
    return paging.page(evaluations.latest(replica.store, paging.limit + 1, paging.offset, datasets))


@router.get("/{id}")
@confined(evaluation="id")
def get_evaluation(replica: ReplicaDep, id: str) -> Run:
    """A run's settings and figures, with its account in plain sentences."""
    return evaluations.get(replica.store, id)


@router.get("/{id}/manifest")
@confined(evaluation="id")
def get_manifest(replica: ReplicaDep, id: str) -> Manifest:
    """What `whyrec replay` needs, beside the data, to repeat the run."""
    return Manifest(runs=[evaluations.get(replica.store, id)])


@router.get("/{id}/diff/{other}")
@confined(evaluation=("id", "other"))
def diff_evaluations(replica: ReplicaDep, id: str, other: str) -> Diff:
    """The settings and figures in which two runs differ, with paired tests if they took the same test."""
    return evaluations.compare(replica.store, id, other)
