from tests.api.conftest import shop, small_shop
from tests.dashboard.conftest import browser

__all__ = ["browser", "shop", "small_shop"]
