"""A model's rules: in pages, as a file, and against another version's."""

from typing import Annotated, Literal

from fastapi import Path, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import MAX_LIMIT, Page
from whyrec.errors import InputError
from whyrec.ingest.export import Rows, chunks
from whyrec.model.browsing.comparison import Comparison, compare
from whyrec.model.browsing.pages import page
from whyrec.model.browsing.query import RuleFilter, RuleQuery
from whyrec.model.browsing.rows import Rule, export
from whyrec.model.requests import MAX_INTEGER
from whyrec.serving.model import ServedModel
from whyrec.serving.requests import VersionNumber
from whyrec.store.names import Name

router = scoped_router("read", prefix="/models/{name}", tags=["Rules"])

Format = Literal["csv", "jsonl", "parquet"]
VersionInPath = Annotated[int, Path(ge=1, le=MAX_INTEGER)]

_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson", "parquet": "application/vnd.apache.parquet"}


class PageRequest(RuleQuery):
    version: VersionNumber | None = Field(None, description="By default, the active version.")
    limit: int = Field(100, ge=1, le=MAX_LIMIT, description="The most rules in a page.")
    cursor: str | None = Field(
        None,
        pattern="^v[1-9][0-9]{0,8}r[0-9]{1,10}$",
        description="The `next_cursor` of the page before. It keeps to that page's version.",
    )


class ExportRequest(RuleFilter):
    version: VersionNumber | None = Field(None, description="By default, the active version.")
    format: Format = "csv"


class RulePage(Page[Rule]):
    model: str
    version: int
    total: int = Field(description="How many rules match, on all pages.")
    titles: dict[str, str] = Field(description="Those of this page's items that have one.")


@router.get("/rules")
@confined(model="name")
def list_rules(replica: ReplicaDep, grant: GrantDep, name: Name, asked: Annotated[PageRequest, Query()]) -> RulePage:
    """Search, filter and sort the rules. A deep page is as quick as the first."""
    version, edge = map(int, asked.cursor[1:].split("r")) if asked.cursor else (asked.version, None)
    if asked.version not in (None, version):
        raise InputError(f"The cursor is from version {version}, and not from version {asked.version}.")
    model = replica.model(grant.model(name, version), version)
    found = page(model.named, asked, asked.limit, edge)
    return RulePage(
        items=found.rules,
        next_cursor=None if found.is_last else f"v{model.version}r{found.numbers[-1]}",
        model=model.name,
        version=model.version,
        total=found.total,
        titles={item: title for rule in found.rules for item in rule.items if (title := model.title(item))},
    )


@router.get(
    "/rules/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
@confined(model="name")
def export_rules(
    replica: ReplicaDep, grant: GrantDep, name: Name, asked: Annotated[ExportRequest, Query()]
) -> StreamingResponse:
    """Every matching rule, by antecedent: `rule, antecedent, consequent, support, confidence, lift, score`."""
    model = replica.model(grant.model(name, asked.version), asked.version)
    return rules_file(model, export(model.named, asked), asked.format)


def rules_file(model: ServedModel, rules: Rows, extension: Format) -> StreamingResponse:
    return StreamingResponse(
        chunks(rules, f".{extension}"),
        headers={"Content-Disposition": f'attachment; filename="{model.name}-v{model.version}-rules.{extension}"'},
        media_type=_MEDIA_TYPES[extension],
    )


@router.get("/versions/{old}/diff/{new}")
@confined(model="name", version=("old", "new"))
def compare_versions(
    replica: ReplicaDep,
    name: Name,
    old: VersionInPath,
    new: VersionInPath,
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT, description="The most rules in each list.")] = 20,
) -> Comparison:
    """The rules that version `new` has gained, lost and changed since version `old`."""
    return compare(replica.model(name, old).index, replica.model(name, new).index, limit)
