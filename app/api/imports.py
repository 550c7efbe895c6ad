"""A dataset's imports: uploading, listing and removing them."""

from typing import Annotated

from fastapi import Form, Response, UploadFile
from pydantic import Field

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.jobs import IdempotencyKey, accepted
from whyrec.api.paging import Page, PagingDep
from whyrec.ingest.options import FileOptions
from whyrec.jobs import ownership, queue
from whyrec.store import imports, uploads, versions
from whyrec.store.imports import Import
from whyrec.store.jobs import Job
from whyrec.store.names import Name
from whyrec.workflows.imports import ImportRequest, Mode

router = scoped_router("admin", prefix="/admin/datasets/{name}/imports", tags=["Jobs"])


class ImportOptions(FileOptions):
    mode: Mode = Field("new", description="A dataset that holds interactions needs `append` or `replace`.")
    dry_run: bool = Field(
        False, description="Only report how the file reads. It is kept for an hour, so that you can confirm the import."
    )

    def request(self, dataset: str) -> ImportRequest:
        options = self.model_dump(include=set(FileOptions.model_fields), exclude_defaults=True)
        return ImportRequest(dataset=dataset, mode=self.mode, options=FileOptions(**options))


class ImportForm(ImportOptions):
    file: UploadFile = Field(description="The interactions, in any format that `whyrec import` reads.")
    items: UploadFile | None = Field(None, description="Items' titles, categories and availability.")


@router.post("", status_code=202, max_body_size=uploads.MAX_BYTES)
@confined(dataset="name")
def upload(
    replica: ReplicaDep,
    grant: GrantDep,
    name: Name,
    form: Annotated[ImportForm, Form(media_type="multipart/form-data")],
    response: Response,
    key: IdempotencyKey = None,
) -> Job:
    """Queue the import of a file, which is deleted when the job ends. The result says how it was read."""
    files = [queue.Upload(part.filename or "", part.file) for part in (form.file, form.items) if part]
    key = ownership.own_key(grant, key)
    job = queue.submit_import(replica.store, form.request(name), *files, dry_run=form.dry_run, idempotency_key=key)
    return accepted(job, response)


@router.post("/{id}", status_code=202)
@confined(dataset="name", job="id")
def confirm_upload(replica: ReplicaDep, name: Name, id: str, options: ImportOptions, response: Response) -> Job:
    """Import the file that the dry run `id` has kept, with these options. With `dry_run`, try them first."""
    return accepted(queue.resubmit_import(replica.store, id, options.request(name), dry_run=options.dry_run), response)


@router.get("")
@confined(dataset="name")
def list_imports(replica: ReplicaDep, name: Name, paging: PagingDep) -> Page[Import]:
    """Oldest first."""
    return paging.slice(imports.listed(replica.store, name))


@router.delete("/{id}")
@confined(dataset="name")
def remove_import(replica: ReplicaDep, name: Name, id: int) -> Import:
    """Rows that another import also brought stay. Histories change at once, and rules at the next training."""
    removed = imports.remove(replica.store, name, id)
    versions.drop_unused(replica.store)
    replica.refresh()
    return removed
