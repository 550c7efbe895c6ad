"""What the API replies besides lists, in shapes that the server and the client share."""

from datetime import datetime

from pydantic import BaseModel, Field

from whyrec.items import Attribute


class Fault(BaseModel):
    field: str = Field(examples=["n"])
    detail: str = Field(examples=["Input should be less than or equal to 1000"])

    def __str__(self) -> str:
        return f"{self.field}: {self.detail}." if self.field else f"{self.detail}."


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(description="The cause, in plain words.", examples=["There is no model 'shop'."])
    request_id: str = Field(description="Also in the X-Request-ID header and in the logs.")
    errors: list[Fault] | None = Field(None, description="The first fields that are wrong.")


class RowFault(Fault):
    index: int = Field(description="The event's place in the batch, from 0.")


class Intake(BaseModel):
    dataset: str = Field(examples=["default"])
    accepted: int = Field(description="Events that were stored.", examples=[1])
    duplicates: int = Field(description="Events whose id was already stored.", examples=[0])
    errors: list[RowFault] = Field(description="The first fault of each event that was refused.", examples=[[]])


class Merged(BaseModel):
    dataset: str = Field(examples=["default"])
    items: int = Field(description="Distinct items.", examples=[1])


class Item(BaseModel):
    item: str = Field(examples=["teapot"])
    title: str | None
    categories: tuple[str, ...]
    available: bool = Field(description="As it was set. The item is also not served once `available_until` is past.")
    available_until: datetime | None
    attributes: dict[str, Attribute | None] = Field(examples=[{"brand": "Regency", "price": 12.5}])
