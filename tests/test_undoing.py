import numpy as np
import pytest

from whyrec import undoing
from whyrec.undoing import Effect, effect_of, standing

TYPES = {
    Effect.NONE: "impression Impressions not_interested $set $unset view_item_list skip",
    Effect.REMOVAL: "remove_from_cart RemoveFromCart cart_remove",
    Effect.UNLIKE: "dislike unlike remove_from_wishlist",
    Effect.RETURN: "return Returned refund order_refunded cancelled",
    Effect.CANCELLATION: "order_cancelled OrderCanceled",
    Effect.VIEW: "view $pageview view_cart click",
    Effect.CART: "cart addtocart add_to_basket",
    Effect.PURCHASE: "purchase buy transaction",
    Effect.OTHER: "4 review paint_remover returnable",
}


@pytest.mark.parametrize("effect", TYPES)
def test_what_a_type_means(effect):
    assert {effect_of(name) for name in TYPES[effect].split()} == {effect}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    "story",
    [
        "+view:1 cart:1 cart:1 remove:1 +cart:1",
        "+purchase:1 remove:1",
        "return:1 +purchase:2",
        "+purchase:1 purchase:2 return:3",
        "purchase:1 +purchase:2 return:1",
        "+purchase:1:6 return:2:1",
        "purchase:1:6 return:2:1 return:3:5",
        "+purchase:1 purchase:1 purchase:1 return:2:2",
        "+cart:1 cart:1 remove:1:1",
        "+purchase:1 order_cancelled:2",
        "order_cancelled:1 purchase:1:6 +purchase:2",
        "like:1 +cart:1 unlike:2 impression:2",
    ],
)
def test_a_row_undoes_what_it_refers_to(story, compiled, monkeypatch):
    """Each word is type:session:quantity, with a plus if the row stands. A second item is bought beside each."""
    monkeypatch.setattr(undoing, "_WORTH_COMPILING", 0 if compiled else 100)
    rows = [[*word.lstrip("+").split(":"), "nan"][:3] for word in story.split()]
    effects = np.array([effect for name, _, _ in rows for effect in (effect_of(name), Effect.PURCHASE)], np.int8)
    sessions, quantities = (np.repeat(np.array([row[at] for row in rows], np.float32), 2) for at in (1, 2))
    stands = standing(np.tile([0, 1], len(rows)), sessions.astype(np.int32), effects, quantities)
    assert stands[::2].tolist() == [word[0] == "+" for word in story.split()]
    assert stands[1::2].all()
